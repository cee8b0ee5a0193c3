# Second-hand: "Evaluation Settings" in copies of the card of zai-org/GLM-4.6V-Flash.
matches: ["*glm-4.6v*"]
temperature: 0.8
top_p: 0.6
top_k: 2
repetition_penalty: 1.1
max_tokens: 16384
