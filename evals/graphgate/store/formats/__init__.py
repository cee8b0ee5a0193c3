"""Stored formats. Only this package knows any but today's; docs/reference/formats.md has the rules.

`reading` upgrades a file in memory, and `writing` a whole run folder on disk.
"""
