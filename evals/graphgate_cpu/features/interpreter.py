"""Every Triton kernel that a CPU server launches runs in our interpreter."""

from graphgate.twins.devices import BOTH
from graphgate_cpu import interpreter
from graphgate_cpu.feature import Feature, always

FEATURE = Feature(__name__, applies=always, devices=BOTH, prepare=interpreter.install)
