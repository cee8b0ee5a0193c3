"""What a twin is, as read from its name, and where its files are."""

import functools
import re
import sys
from dataclasses import dataclass, replace
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from graphgate.common import cache, files
from graphgate.twins import families, schemes

_PREFIX = "tiny-random-"
_PREFIX_OF_MODEL = "tiny-random-of-"
_SWITCH = re.compile("-(with|without)-")


@dataclass(frozen=True)
class Twin:
    """A model's architecture, shrunk, with seeded random weights.

    It is made either from a model type (`tiny-random-TYPE`), or from the small files of a real
    model (`tiny-random-of-MODEL`). Either name may end in `-in-SCHEME`, to quantise the weights.
    """

    model_type: str = ""  # with `-` for `_`
    original: str = ""  # a Hub id or a folder
    # The true-or-false keys of the type's config that its name sets, as `-with-KEY` does.
    switches: tuple[tuple[str, bool], ...] = ()
    scheme: str = ""  # of quantisation. With none, a real model's twin keeps that model's if it can

    @staticmethod
    def named(model: str) -> "Twin | None":
        """Return the twin of this name, or None if the name is a real model's."""
        if model.startswith(_PREFIX_OF_MODEL):
            original, scheme = schemes.split_off(model.removeprefix(_PREFIX_OF_MODEL))
            return Twin(original=original, scheme=scheme)
        if not model.startswith(_PREFIX) or "/" in model:
            return None
        rest, last_scheme = schemes.split_off(families.dashed(model.removeprefix(_PREFIX)))
        start, *words = _SWITCH.split(rest)
        # A key may have `in` as a word, so an unknown scheme is only seen before the switches.
        model_type, _, scheme = start.partition("-in-")
        twin = Twin(model_type, scheme=scheme or last_scheme)
        for word, key in zip(words[::2], words[1::2], strict=True):
            twin = twin.switched(key.replace("-", "_"), on=word == "with")
        return twin

    @staticmethod
    def of_type(model_type: str) -> "Twin":
        """Return the twin of a model type, as transformers or a family's file spells it."""
        return Twin(families.dashed(model_type))

    @staticmethod
    def standing_for(model: str) -> "Twin":
        """Return the twin that takes a model's place. A twin stands for itself."""
        for model_type, family in families.all_families().items():
            if family.config_of and family.config_of == model:
                return Twin(model_type)
        return Twin.named(model) or Twin(original=model)

    def switched(self, key: str, *, on: bool) -> "Twin":
        """Return this twin with one more key of its config turned on or off."""
        return replace(self, switches=(*self.switches, (key, on)))

    @property
    def name(self) -> str:
        """Return what a suite gives as `model` for this twin."""
        name = _PREFIX + self.model_type
        if self.original:
            name = _PREFIX_OF_MODEL + self.original
        if self.scheme:
            name += f"-in-{self.scheme}"
        for key, is_on in self.switches:
            word = "with" if is_on else "without"
            name += f"-{word}-{families.dashed(key)}"
        return name

    @property
    def needs_cuda(self) -> bool:
        """Say whether SGLang serves it only on its CUDA branches."""
        return families.of(self.model_type).needs_cuda or self.scheme not in ("", schemes.NONE)

    @property
    def folder(self) -> Path:
        """Return its place in the cache, which changes with anything that it is made from.

        A model on the Hub counts by its name alone.
        """
        sources: list[Path] = []
        if self.original:
            sources += Path(self.original).glob("*.json")
            sources += Path(self.original).glob("*.jinja")
        key = files.digest_of([self.name, files.digest(sorted(sources)), _recipe()])
        return cache.folder() / "twins" / key

    @property
    def dequantised_folder(self) -> Path:
        """Return where its weights are in float32, once it is made. transformers reads those."""
        return schemes.dequantised(self.folder)

    @property
    def is_quantised(self) -> bool:
        """Say whether its weights are quantised. For a real model's twin, it must be made first."""
        if self.scheme or not self.original:
            return self.scheme not in ("", schemes.NONE)
        return self.dequantised_folder != self.folder

    def folder_of(self, part: str) -> Path:
        """Return the place in the cache of a part that is made from it, such as its `drafts`."""
        folder = self.folder
        return folder.with_name(f"{folder.name}-{part}")


def sections(config: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the parts of a config that have keys to switch. The whole comes last."""
    parts = []
    for name in ("vision_config", "text_config"):
        if config.get(name):
            parts.append(config[name])
    return [*parts, config]


def booleans(config: dict[str, Any]) -> dict[str, bool]:
    """Return the keys of a config that a twin's name can switch, with their values."""
    switchable = {}
    for section in sections(config):
        for key, value in section.items():
            if isinstance(value, bool):
                switchable[key] = value
    return switchable


@functools.cache
def _recipe() -> list[str]:
    """Return digests and versions of all that makes a twin."""
    maker = Path(str(resources.files("graphgate_cpu.make")))
    recipe = [files.digest_of_folder(maker), files.digest_of_folder(families.FOLDER)]
    of_adapters = [Path(__file__).with_name("adapters.py"), maker.with_name("peft_files.py")]
    recipe.append(files.digest(of_adapters))
    # Leave out a copy that was supplied to one build: every process has to find the same twin.
    installed = [entry for entry in sys.path if not Path(entry).is_relative_to(cache.folder())]
    for name in ("torch", "transformers"):
        for package in metadata.distributions(name=name, path=installed):
            recipe.append(package.version)
    return recipe
