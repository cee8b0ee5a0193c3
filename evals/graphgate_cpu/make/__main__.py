"""`python -m graphgate_cpu.make NAME [PART]` makes a twin, or a part for it, in the cache.

Its last line says why not. A part's maker is the `write(folder, twin)` of the module of that name.
"""

import importlib
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

import transformers

from graphgate.common import cache
from graphgate.errors import GraphgateError
from graphgate.twins import families, schemes
from graphgate.twins.twin import Twin
from graphgate_cpu.last_words import exit_with
from graphgate_cpu.make import from_layout, from_transformers
from graphgate_cpu.make.quantising import real_models, rewrite, scheme
from graphgate_cpu.make.shrink import Config


def write(folder: Path, twin: Twin) -> None:
    """Write a twin's files. Raise GraphgateError, or transformers' own, if there can be none."""
    config = _config_of(twin.original) if twin.original else {}
    quantisation = real_models.quantisation_in(config)
    if twin.scheme == schemes.NONE or not (twin.scheme or quantisation):
        _write_in_float32(folder, twin, config, {})
    elif twin.scheme:
        _write_quantised(folder, twin, config, scheme.named(twin.scheme))
    else:
        try:
            _write_quantised(folder, twin, config, real_models.scheme_of(config))
        except OSError:  # a lost connection must not be cached as the reason
            raise
        except Exception as why:  # whatever its quantisation is, the model still gets a twin
            shutil.rmtree(folder, ignore_errors=True)
            _write_in_float32(folder, twin, config, {})
            (folder / schemes.WHY_NOT_KEPT).write_text(str(why))


def _config_of(model: str) -> Config:
    """Read a real model's config. Raise GraphgateError if it names no type."""
    config: Config = transformers.PretrainedConfig.get_config_dict(model)[0]
    config.pop("_commit_hash", None)
    if not config.get("model_type"):
        raise GraphgateError("it has no config.json that names a `model_type`")
    return config


def _write_quantised(folder: Path, twin: Twin, config: Config, chosen: scheme.Scheme) -> None:
    _write_in_float32(folder, twin, config, chosen.sizes)
    rewrite.quantise(folder, chosen)


def _write_in_float32(folder: Path, twin: Twin, config: Config, sizes: Mapping[str, int]) -> None:
    """Write a twin in the way that its type asks for. `config` is its real model's, if any."""
    model_type = config.get("model_type", twin.model_type)
    family = families.of(model_type)
    if family.layout and "hidden_size" in sizes:
        raise scheme.UnfitError(f"the layers of {model_type} can't take the scheme's sizes")
    if family.layout and twin.original:
        from_layout.write_of_model(folder, twin.original, config, family, sizes)
    elif family.layout:
        from_layout.write_of_type(folder, twin, family, sizes)
    elif not twin.original or model_type in transformers.CONFIG_MAPPING:
        from_transformers.write(folder, twin, sizes)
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
