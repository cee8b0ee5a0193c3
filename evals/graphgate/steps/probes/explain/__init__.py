"""What is found out about a failed probe: fewer requests, the first wrong module, an example."""
