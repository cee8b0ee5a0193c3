# Second-hand, from the same source as the preset that it extends.
extends: qwen3.5
matches: ["*qwen3.5-0.8b*", "*qwen3.5-2b*"]  # by their cards, these two can loop when they think
temperature: 0.7
top_p: 0.8
thinking: false
chat_template_kwargs: {enable_thinking: false}
