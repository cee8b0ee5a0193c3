"""The `traffic` probe: conversations that nobody wrote, made from a seed. See docs/traffic.md."""
