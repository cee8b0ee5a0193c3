# The sampling under which the suite's MMMU-Pro threshold was set.
temperature: 1.0
top_p: 0.95
thinking: true
reasoning_effort: high
