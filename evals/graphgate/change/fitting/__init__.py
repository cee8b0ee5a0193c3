"""Finds the calls and the attributes that no longer fit their definitions. misfits.py leads."""
