"""Verdicts: pure functions of a run folder."""
