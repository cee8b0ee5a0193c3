"""`python -m graphgate_cpu.twins NAME` makes a twin, in the cache. Its last line says why not."""

import sys

from graphgate.common import cache
from graphgate.model import tiny
from graphgate_cpu.last_words import exit_with
from graphgate_cpu.twins import make

if __name__ == "__main__":
    try:
        cache.store(tiny.folder(sys.argv[1]), lambda folder: make.write(folder, sys.argv[1]))
    except Exception as error:
        exit_with(error)
