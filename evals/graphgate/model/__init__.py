"""A model: its presets, and what its own small files say."""
