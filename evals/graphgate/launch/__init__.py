"""Starting servers, watching them, and leaving nothing behind."""
