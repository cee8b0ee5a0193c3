"""The statistics, which know no runs or servers. docs/reference/statistics.md derives them."""
