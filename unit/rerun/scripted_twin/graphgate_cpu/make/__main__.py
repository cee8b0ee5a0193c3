"""Copies a model's folder as its twin. A model that is no folder has none."""

import shutil
import sys
from pathlib import Path

from graphgate.common import cache
from graphgate.twins.twin import Twin

twin = Twin.named(sys.argv[1])
if not Path(twin.original).is_dir():
    sys.exit("this model has no twin")
cache.store(twin.folder, lambda folder: shutil.copytree(twin.original, folder))
