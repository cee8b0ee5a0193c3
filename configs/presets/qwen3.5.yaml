# Second-hand: "Best Practices" in the card of Qwen/Qwen3.5-9B, as others quote it. For general
# tasks, with thinking. `qwen3.5-no-thinking` has the other mode.
matches: ["*qwen3.5-*"]
temperature: 1.0
top_p: 0.95
top_k: 20
min_p: 0
presence_penalty: 1.5
repetition_penalty: 1.0
max_tokens: 32768
thinking: true
chat_template_kwargs: {enable_thinking: true}
