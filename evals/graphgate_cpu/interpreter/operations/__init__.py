"""What each operation of Triton IR computes.

Each file has a table, `OPERATIONS`. An entry reads one operation, and returns a function from its
operands' values to its result.
"""
