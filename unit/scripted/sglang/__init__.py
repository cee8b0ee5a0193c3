"""A scripted stand-in for SGLang, for speed and for what a CPU can't show. Tests only."""

__version__ = "0.5.23"
BUILT_IN = {}  # a script that is part of this build
