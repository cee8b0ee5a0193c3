"""What the feature `forced_output` runs in the HTTP server's process."""
