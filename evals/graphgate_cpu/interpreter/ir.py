"""Reads the text of Triton IR, in which Triton's compiler says what a kernel does."""

import functools
import re
from dataclasses import dataclass, field

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_VALUE = re.compile(r"%[\w#-]+")
_SYMBOL = re.compile(r'@("[^"]*"|[^\s(]+)')
_STATEMENT = re.compile(r'(?:(%[^=]*) = )?"?([\w.]+)"?(.*)')
_TYPE = re.compile(r"(?:tensor<((?:\d+x)*)|(?<!\w))(!tt\.ptr<)?(i\d+|bf16|f\d+\w*)")
_ATTRIBUTES = re.compile(r"\{[^{}]*\}")
ENTRY = "^bb0"


@dataclass(frozen=True)
class Type:
    """A scalar's type or a tensor's. Integers have no sign here: each operation has its own."""

    shape: tuple[int, ...]
    element: str  # such as "i32" or "f8E4M3FN"; for a pointer, what it points to
    is_pointer: bool


@dataclass
class Block:
    """Operations that run in order."""

    parameters: list[str]
    operations: list["Operation"] = field(default_factory=list)


Region = dict[str, Block]  # by label


@dataclass
class Operation:
    """One statement, with the regions nested in it."""

    name: str
    results: list[str]
    text: str  # all that follows its name
    regions: list[Region] = field(default_factory=list)

    @functools.cached_property
    def operands(self) -> list[str]:
        return values_in(_STRING.sub("", self.text))

    @functools.cached_property
    def types(self) -> list[Type]:
        """Return the types that it states. That of its result is the last, if it differs."""
        return types_in(_ATTRIBUTES.sub("", _STRING.sub("", self.text)).rpartition(" : ")[2])

    @property
    def symbol(self) -> str:
        """Return the name of the function that it defines or calls."""
        return str(_SYMBOL.findall(self.text)[0])

    @property
    def string(self) -> str:
        """Return its first string, in which MLIR writes a line break as \\0A."""
        escaped = _STRING.findall(self.text)[0][1:-1]
        return re.sub(r"\\([0-9A-F]{2})", lambda code: chr(int(code[1], 16)), escaped)

    @property
    def first_word(self) -> str:
        return self.text.split()[0].rstrip(",")

    def attribute(self, name: str) -> str | None:
        values = re.findall(rf'\b{name} = "?([\w-]+)', self.text)
        return values[0] if values else None

    def number(self, name: str) -> int:
        return int(self.attribute(name) or "")


def values_in(text: str) -> list[str]:
    return _VALUE.findall(text)


def types_in(text: str) -> list[Type]:
    types = []
    for sizes, pointer, element in _TYPE.findall(text):
        shape = tuple(map(int, sizes.split("x")[:-1]))
        types.append(Type(shape, element, bool(pointer)))
    return types


def parameter_types(function: Operation) -> list[Type]:
    return types_in(_ATTRIBUTES.sub("", function.text.partition("(")[2]))


def functions(text: str) -> list[Operation]:
    """Parse a module, and return its functions."""
    outermost = Operation("", [], "")
    _open_region(outermost)
    nesting = [outermost]
    for line in map(str.strip, text.splitlines()):
        holder = nesting[-1]
        if line.startswith("^"):
            label = re.split(r"[(:]", line)[0]
            holder.regions[-1][label] = Block(values_in(line))
        elif line.startswith("}") and line.endswith("{"):
            _open_region(holder)
        elif line.startswith("}"):
            holder.text += line.lstrip("})")
            nesting.pop()
        elif line and not line.startswith("#"):
            operation = _operation(line)
            last_block = next(reversed(holder.regions[-1].values()))
            last_block.operations.append(operation)
            if line.endswith("{"):
                _open_region(operation)
                nesting.append(operation)
    [module] = outermost.regions[0][ENTRY].operations
    return module.regions[0][ENTRY].operations


def _open_region(operation: Operation) -> None:
    operation.regions.append({ENTRY: Block([])})


def _operation(line: str) -> Operation:
    defined, name, text = _STATEMENT.findall(line)[0]
    results = []
    for value, count in re.findall(r"(%[\w-]+)(?::(\d+))?", defined):
        if count:
            results += [f"{value}#{number}" for number in range(int(count))]
        else:
            results.append(value)
    return Operation(name, results, text.rstrip("({"))
