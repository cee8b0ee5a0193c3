"""Makes a store of FP8's bits a store of FP8, which writes the same bytes.

SGLang's quantisers store their values as uint8, and would otherwise lose the unrounded ones.
"""

from graphgate_cpu.interpreter.ir import Operation
from graphgate_cpu.interpreter.numbers import FP8


def restore(holder: Operation) -> None:
    """Rewrite each such store within a function, or within a loop or a branch."""
    for region in holder.regions:
        for block in region.values():
            _restore_among(block.operations)


def _restore_among(operations: list[Operation]) -> None:
    floats = {}  # by the name of their bits
    for place, operation in enumerate(operations):
        restore(operation)
        if operation.name == "tt.bitcast" and _is_from_fp8(operation):
            floats[operation.results[0]] = operation.operands[0]
        if operation.name == "tt.store" and operation.operands[1] in floats:
            pointers, bits, *mask = operation.operands
            operands = ", ".join([pointers, floats[bits], *mask])
            types = operation.text.rpartition(" : ")[2].replace("<i8>", f"<{FP8}>")
            operations[place] = Operation(operation.name, [], f" {operands} : {types}")


def _is_from_fp8(cast: Operation) -> bool:
    source, target = cast.types
    return source.element == FP8 and target.element == "i8" and not source.is_pointer
