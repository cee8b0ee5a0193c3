"""The probes whose requests are fixed, one in each file. asks.py has what they share."""
