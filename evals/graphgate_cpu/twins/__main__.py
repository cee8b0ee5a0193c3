"""`python -m graphgate_cpu.twins NAME` makes a twin, in the cache. Its last line says why not."""

import sys

from graphgate.common import cache
from graphgate.errors import GraphgateError
from graphgate.model import tiny
from graphgate_cpu.twins import make

if __name__ == "__main__":
    try:
        cache.store(tiny.folder(sys.argv[1]), lambda folder: make.write(folder, sys.argv[1]))
    except GraphgateError as error:
        sys.exit(str(error))
    except Exception as error:  # transformers says in its own words what a config lacks
        sys.exit(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
