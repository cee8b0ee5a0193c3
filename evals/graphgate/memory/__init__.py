"""Checks of memory headroom, run on a live server. See docs/memory.md."""
