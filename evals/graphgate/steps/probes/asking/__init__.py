"""Sends the probes' requests to a live server or to transformers, and stores the replies."""
