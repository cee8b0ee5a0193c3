"""A suite and the caller's choices, resolved as far as that needs no download and no server."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from graphgate.common import project
from graphgate.engine import flags, packages, rules
from graphgate.engine.builds import Build
from graphgate.engine.installed import Installed
from graphgate.engine.settings import Settings
from graphgate.model import files as model_files
from graphgate.model import image_limit
from graphgate.model.image_limit import ImageLimit
from graphgate.plan import processes
from graphgate.plan.builds import Builds
from graphgate.plan.evals import EvalPlan
from graphgate.plan.processes import Process
from graphgate.plan.request import Request
from graphgate.store.folder import RunFolder
from graphgate.suite.load import Suite, Variant
from graphgate.suite.values import ArgValue
from graphgate.twins.rehearsal import Rehearsal
from graphgate.twins.twin import Twin

OUR_PYTHONS = frozenset({"python", "python3", sys.executable})  # as a command may name it


@dataclass(frozen=True)
class Lookups:
    """Remembers slow lookups, for an outline and for all that are made from it."""

    engines: dict[tuple[Path, ...], Installed | None] = field(default_factory=dict)  # by PYTHONPATH
    model_configs: dict[str, dict[str, Any] | None] = field(default_factory=dict)  # by model


@dataclass(frozen=True, kw_only=True)
class Outline:
    """What would be launched and asked. `Plan` adds what preflight has to fetch for a run.

    A variant may have its own model, command or evals. The attributes here are the suite's, so
    read a variant's from `of(name)`.
    """

    request: Request
    suite: Suite
    model: str  # what is served: a folder, a Hub id, or a twin's name
    variants: dict[str, Variant]  # those that run, the baseline first
    evals: dict[str, EvalPlan]
    evals_of: Mapping[str, dict[str, EvalPlan]]  # for each variant in `suite.of_variants`
    probes: list[str]  # as the suite names them: some names, or "all". Empty for none
    builds: Builds
    packages: Path | None  # a folder with what the build requires and the environment lacks
    rehearsal: Rehearsal | None = None  # under --twin, how this differs from the suite as written
    lookups: Lookups = field(default_factory=Lookups, compare=False, repr=False)

    def of(self, name: str) -> Self:
        """Return this as one variant sees it, with that variant's own model, command and evals."""
        if name not in self.suite.of_variants:
            return self
        suite = self.suite.of(name)
        return replace(
            self,
            suite=suite,
            model=locate_model(suite),
            variants={name: suite.variants[name]},
            evals=self.evals_of[name],
            evals_of={},
        )

    def parts(self) -> list[Self]:
        """Share out the variants among outlines that each have one model, command and evals."""
        ordinary = {}
        parts = []
        for name, variant in self.variants.items():
            if name in self.suite.of_variants:
                parts.append(self.of(name))
            else:
                ordinary[name] = variant
        if ordinary or not parts:
            parts.insert(0, replace(self, variants=ordinary))
        return parts

    def served_by(self, builds: Builds, packages: Path | None = None) -> "Outline":
        """Return the same outline on other builds, for preflight to check."""
        return replace(self, builds=builds, packages=packages)

    @property
    def base_url(self) -> str | None:
        return self.request.base_url

    @property
    def twin(self) -> Twin | None:
        """The twin that is served, if the model is one."""
        return Twin.named(self.model)

    @property
    def compared(self) -> list[str]:
        """The variants that the other build runs too."""
        against = self.builds.against
        if against is None:
            return []
        if isinstance(against, RunFolder):
            stored = against.manifest().steps
            return [name for name in self.variants if name in stored]
        return [name for name, variant in self.variants.items() if self.is_overlaid(variant)]

    @property
    def launcher(self) -> tuple[str, ...]:
        """The command that starts a server, without the model and the flags."""
        if self.suite.spec.server.command:
            return tuple(self.suite.spec.server.command)
        return flags.CPU_LAUNCHER if self.twin else flags.LAUNCHER

    @property
    def runs_installed_sglang(self) -> bool:
        """Whether we start SGLang ourselves. If not, its flags, model and GPUs are not checked."""
        return not self.base_url and self.launcher in flags.LAUNCHERS

    @property
    def wraps_sglang(self) -> bool:
        """Whether the flags go to SGLang's parser, though perhaps not to the installed one."""
        return not self.base_url and bool(flags.wrapped(self.launcher))

    @property
    def uses_gpus(self) -> bool | None:
        """Whether the server runs on GPUs. None for a command that is not known."""
        inner = flags.wrapped(self.launcher)
        if not inner:
            return None
        return inner == flags.LAUNCHER

    @property
    def slurm(self) -> dict[str, ArgValue] | None:
        """The options of sbatch, if each variant is a Slurm job."""
        written = self.suite.spec.slurm
        if self.base_url or written is None:
            return None
        return {key.replace("_", "-").lstrip("-"): value for key, value in written.items()}

    @property
    def gpus_per_node(self) -> int | None:
        """The count in sbatch's options, as in `gpus-per-node: h100:8` or `gres: gpu:8`."""
        options = self.slurm or {}
        resources = str(options.get("gres"))
        if "gpus-per-node" in options:
            resources = f"gpu:{options['gpus-per-node']}"
        match = re.search(r"gpu:(?:[^:,]+:)?(\d+)\b(?!:)", resources)
        return int(match[1]) if match else None

    @property
    def working_folder(self) -> Path:
        """Where servers run, so that paths in `command` and `args` are relative to the suite."""
        if self.suite.path.is_relative_to(project.SHIPPED / "configs"):
            return Path.cwd()
        return self.suite.path.parent

    @property
    def model_config(self) -> dict[str, Any] | None:
        """The model's config.json. For someone else's server, the Hub is not asked for it."""
        if not (self.runs_installed_sglang or Path(self.model).is_dir()):
            return None
        configs = self.lookups.model_configs
        if self.model not in configs:
            configs[self.model] = model_files.read_json(self.model, "config.json")
        return configs[self.model]

    @property
    def model_type(self) -> str | None:
        """The config's `model_type`. A twin's name gives it before the twin has been made."""
        if self.twin and self.twin.model_type and not self.model_config:
            return self.twin.model_type.replace("-", "_")
        return rules.model_type(self.suite.spec.model, self.model_config)

    @property
    def known_answers(self) -> bool:
        """Whether the model should read. By default it should, unless its weights are random."""
        if self.suite.spec.known_answers is not None:
            return self.suite.spec.known_answers
        if self.suite.spec.drift_tolerance == "warn":
            return True  # nothing else could be evidence
        flags_of_baseline = Settings(self.suite.variants[self.suite.baseline].args)
        return not self.twin and flags_of_baseline.text("load-format") != "dummy"

    def largest_image(self, variant: Variant, room: int | None = None) -> ImageLimit | None:
        """Return the largest image in `room` tokens. None if no file and no key gives a limit."""
        config = model_files.read_json(self.model, "config.json") or {}
        processor = model_files.read_json(self.model, "preprocessor_config.json")
        if not processor:
            processor = model_files.read_json(self.model, "processor_config.json") or {}
        pixels = Settings(variant.args).max_pixels
        written = self.suite.spec.largest_image
        if written and written.max_pixels:
            pixels = written.max_pixels
        return image_limit.largest_image(config, processor, room, pixels)

    def processes(self, variant: Variant) -> list[Process]:
        """Place the variant's processes on this machine, or on the nodes of its Slurm job."""
        if self.slurm is None:
            return processes.on_one_machine(processes.of(variant))
        if self.uses_gpus is False:
            return processes.on_nodes(processes.of(variant), sys.maxsize)
        return processes.on_nodes(processes.of(variant), self.gpus_per_node)

    def gpus(self, variant: Variant) -> int:
        """Count the GPUs that the variant takes of this machine. A job gets its own from Slurm."""
        if self.runs_installed_sglang and self.uses_gpus and self.slurm is None:
            return sum(process.gpus for process in processes.of(variant))
        return 0

    def is_overlaid(self, variant: Variant) -> bool:
        """Say whether a chosen build serves the variant.

        A command of the variant's own is another environment, which no chosen build replaces.
        """
        return not variant.has_own_command or self.of(variant.name).launcher in flags.LAUNCHERS

    def build_of(self, variant: Variant) -> Build | None:
        """Return the chosen build, if it serves this variant."""
        return self.builds.engine if self.is_overlaid(variant) else None

    def runs_our_python(self, variant: Variant) -> bool:
        """Say whether the variant's server has this environment's packages, and the build."""
        if self.base_url or not self.is_overlaid(variant):
            return False
        return not OUR_PYTHONS.isdisjoint(self.of(variant.name).launcher)

    def env(self, variant: Variant) -> dict[str, str]:
        """Return the variant's variables, with the build and its packages on PYTHONPATH."""
        env = variant.env
        build = self.build_of(variant)
        if build:
            env = build.over(env)
        if self.runs_our_python(variant):
            env = packages.over(self.packages, env)
        return env

    def python_path(self, variant: Variant) -> list[Path]:
        """Return the folders on the PYTHONPATH of the variant's server."""
        entries = self.env(variant).get("PYTHONPATH", "").split(":")
        return [self.working_folder / entry for entry in entries if entry]

    def engine(self, variant: Variant) -> Installed | None:
        """Find the SGLang that the variant would import, which its PYTHONPATH may change."""
        path = tuple(self.python_path(variant))
        engines = self.lookups.engines
        if path not in engines:
            engines[path] = Installed.find([str(folder) for folder in path])
        return engines[path]

    def command(self, variant: Variant, version: str | None = None) -> list[str]:
        """Return one process's command, without its port.

        With a `version`, our tables for that release stand in for the installed parser.
        """
        engine = self.engine(variant)
        if version or not engine:
            negatable = flags.negatable(version)
        elif self.runs_installed_sglang:
            engine.learn([variant.args])
            negatable = engine.negatable
        else:
            negatable = flags.negatable(engine.version)
        return flags.command(self.launcher, self.model, variant.args, negatable)


def locate_model(suite: Suite) -> str:
    """Return the suite's model, with a folder's path taken from the file that names it."""
    return model_files.locate(suite.spec.model, suite.place("model").file.parent)
