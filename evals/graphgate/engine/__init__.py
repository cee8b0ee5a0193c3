"""All that graphgate knows about SGLang: its flags, its endpoints and its log lines."""
