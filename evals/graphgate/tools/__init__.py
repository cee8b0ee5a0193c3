"""The jobs that are built on runs: record, compare, isolate and calibrate."""
