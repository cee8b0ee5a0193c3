# From the README of github.com/MoonshotAI/Kimi-K2.5 (6edc254), with thinking. The cap is that of
# its vision benchmarks. `kimi-k2.5-instant` has the other mode.
matches: ["*kimi-k2.5*"]
temperature: 1.0
top_p: 0.95
max_tokens: 65536
thinking: true
