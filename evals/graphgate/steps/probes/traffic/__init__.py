"""The `traffic` probe: conversations made from a seed. See docs/reference/traffic.md."""
