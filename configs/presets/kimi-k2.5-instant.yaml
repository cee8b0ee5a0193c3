# From the README of github.com/MoonshotAI/Kimi-K2.5 (6edc254), without thinking.
temperature: 0.6
top_p: 0.95
thinking: false
