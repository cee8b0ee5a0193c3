"""The statistics, with no knowledge of runs or servers. docs/statistics.md derives them."""
