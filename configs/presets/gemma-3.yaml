# Second-hand: Unsloth's Gemma 3 guide, which credits the Gemma team. It gives no output cap.
matches: ["*gemma-3-*"]
temperature: 1.0
top_p: 0.95
top_k: 64
min_p: 0
