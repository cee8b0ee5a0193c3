"""The rules by which stored probe replies are judged. None of them needs a server."""
