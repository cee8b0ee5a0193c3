"""Twins: small copies of a model, with its real architecture and seeded random weights."""
