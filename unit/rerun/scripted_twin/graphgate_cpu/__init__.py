"""Stands in for the CPU server and its twins, so that `--twin` runs on the scripted server."""
