"""`/rerun-test`: from a comment to jobs, and from their folders to one verdict."""
