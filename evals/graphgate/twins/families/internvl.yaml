# SGLang loads this layout as Intern-S1, which shares InternVL's tower and processor.
image: <image>
tokens: {image_token_id: <image>}
named: {context_image_token: <image>, start_image_token: <img>, end_image_token: </img>, video_token: <video>,
        sglang_image_token: <IMG_CONTEXT>}
pixels: {size: {height: 448, width: 448}, image_mean: [0.485, 0.456, 0.406], image_std: [0.229, 0.224, 0.225]}
processor: {image_seq_length: 16}
config: {image_seq_length: 16, tie_word_embeddings: false, vision_config: {patch_size: [56, 56]}}
renamed:
  '^(?=vision_tower|multi_modal_projector)': model.
  '^language_model\.model\.': model.language_model.
  '^language_model\.(?=lm_head)': ''
also_saved:
  architectures: [InternS1ForConditionalGeneration]
  text_config: {architectures: [Qwen2ForCausalLM]}
  vision_config: {drop_path_rate: 0.0, dropout: 0.0, initializer_factor: 1.0}
served_as: InternS1ForConditionalGeneration
