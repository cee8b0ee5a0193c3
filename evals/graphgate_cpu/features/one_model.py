"""Keeps SGLang from importing the models and processors that a twin has no use for.

The models are a quarter of the start-up, and the processors a third.
"""

import importlib.util
import os
import pkgutil
import re
from pathlib import Path

from graphgate.twins.devices import BOTH
from graphgate_cpu import checkpoint
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import draft_models
from graphgate_cpu.patching.patches import Patch, Rewrite

_SERVED_CLASS = "GRAPHGATE_CPU_ARCHITECTURE"


def _applies(launch: Launch) -> bool:
    if launch.family.uses_other_models or checkpoint.is_smolvlm(launch.folder):
        return False
    return launch.twin is not None


def _served_class(launch: Launch) -> str:
    return launch.family.served_as or checkpoint.architecture(launch.folder)


def _other_models(launch: Launch) -> str:
    """List SGLang's model files but for those that define the served class or its draft's.

    The class of a draft in the model's own checkpoint starts with the same name as the model's,
    or else its file does.
    """
    spec = importlib.util.find_spec("sglang")
    if not (spec and spec.origin):
        return ""
    classes = [_served_class(launch)]
    draft = draft_models.twins_draft(launch)
    if draft:
        classes.append(checkpoint.architecture(draft))
    files = set(Path(spec.origin).parent.glob("srt/models/*.py"))
    others = set(files)
    for name in classes:
        definition = re.compile(rf"^class {re.escape(name)}".encode(), re.MULTILINE)
        defining = {file for file in files if definition.search(file.read_bytes())}
        if not defining:
            return ""
        others -= defining
        others -= {file.with_stem(f"{file.stem}_mtp") for file in defining}
    return ",".join(sorted(file.stem for file in others))


def _our_processors(folders: list[str], prefix: str) -> list[pkgutil.ModuleInfo]:
    """List the processors whose file names the served class, or all of them if none does."""
    ours = []
    for folder in folders:
        for module in pkgutil.iter_modules([folder], prefix):
            file = Path(folder, module.name.removeprefix(prefix) + ".py")
            if module.ispkg or os.environ[_SERVED_CLASS] in file.read_text():
                ours.append(module)
    if all(module.ispkg for module in ours):
        return list(pkgutil.iter_modules(folders, prefix))
    return ours


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.managers.multimodal_processor:import_processors",
            "it imports every model's processor",
            "pkgutil.iter_modules",
            _our_processors,
            only_for_speed=True,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    devices=BOTH,
    env={_SERVED_CLASS: _served_class, "SGLANG_DISABLED_MODEL_ARCHS": _other_models},
    patches=_patches,
)
