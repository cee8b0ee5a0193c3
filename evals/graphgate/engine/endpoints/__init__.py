"""SGLang's other interfaces: how to ask each what a chat request asks, and how to read its reply.

endpoint.py says what an endpoint is, and table.py lists them all.
"""
