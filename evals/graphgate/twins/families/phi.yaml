sizes: {intermediate_size: 512}  # four times the width: SGLang assumes the ratio of the published models
