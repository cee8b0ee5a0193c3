"""The difference between two builds of SGLang: its lines, its hunks, and what would run them."""
