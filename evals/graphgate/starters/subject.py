"""What both writers of a suite are given, and what they return."""

from dataclasses import dataclass

from graphgate.model.traits import Traits
from graphgate.starters.machine import Machine


@dataclass(frozen=True)
class Subject:
    """The model that a suite is written for."""

    name: str  # the suite's
    model: str  # as the suite names it
    source: str  # where its files are: a folder, or a Hub id
    preset: str  # the name of its preset's file
    traits: Traits
    machine: Machine


@dataclass(frozen=True)
class SuiteText:
    """A suite that is yet to be written."""

    text: str
    gpus: int  # that its largest variant takes; 0 on a CPU
    cautions: list[str]  # sentences on what the user should look at
