"""`python -m graphgate_cpu.make NAME [PART]` makes a twin, or a part for it, in the cache.

Its last line says why not. A part's maker is the `write(folder, twin)` of the module of that name.
"""

import importlib
import sys
from pathlib import Path

import transformers

from graphgate.common import cache
from graphgate.errors import GraphgateError
from graphgate.twins import families
from graphgate.twins.twin import Twin
from graphgate_cpu.last_words import exit_with
from graphgate_cpu.make import from_layout, from_transformers


def write(folder: Path, twin: Twin) -> None:
    """Write a twin's files. Raise GraphgateError, or transformers' own, if there can be none."""
    if twin.original:
        _write_of_model(folder, twin)
        return
    family = families.of(twin.model_type)
    if family.layout:
        from_layout.write_of_type(folder, twin, family)
    else:
        from_transformers.write(folder, twin)


def _write_of_model(folder: Path, twin: Twin) -> None:
    """Write a real model's twin in the way that the type in its config asks for."""
    config, _unused = transformers.PretrainedConfig.get_config_dict(twin.original)
    config.pop("_commit_hash", None)
    model_type = config.get("model_type")
    if not model_type:
        raise GraphgateError("it has no config.json that names a `model_type`")
    family = families.of(model_type)
    if family.layout:
        from_layout.write_of_model(folder, twin.original, config, family)
    elif model_type in transformers.CONFIG_MAPPING:
        from_transformers.write(folder, twin)
    else:
        lacking = f"neither transformers {transformers.__version__} nor graphgate"
        raise GraphgateError(f"{lacking} knows the layers of its model type, {model_type}")


def main(name: str, part: str = "") -> None:
    twin = Twin.named(name)
    assert twin, "graphgate asks only for twins"
    try:
        if part:
            maker = importlib.import_module(f"graphgate_cpu.make.{part}")
            cache.store(twin.folder_of(part), lambda folder: maker.write(folder, twin))
        else:
            cache.store(twin.folder, lambda folder: write(folder, twin))
    except Exception as error:
        exit_with(error)


if __name__ == "__main__":
    main(*sys.argv[1:])
