"""Suites and presets: from YAML to validated values."""
