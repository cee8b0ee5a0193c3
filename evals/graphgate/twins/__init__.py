"""Twins: tiny models with random weights, which real SGLang can serve on a CPU."""
