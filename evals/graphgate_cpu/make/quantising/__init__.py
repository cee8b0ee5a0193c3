"""Makes quantised twins. Each file of schemes/ holds one way to store a weight."""
