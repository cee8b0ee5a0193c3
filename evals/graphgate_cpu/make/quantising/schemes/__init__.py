"""Each file here holds one `SCHEME`, whose name is the file's, with `-` for `_`.

A file whose name starts with an underscore holds what several of them share.
"""
