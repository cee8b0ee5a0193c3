"""The GPUs that `graphgate init` writes a suite for."""

from dataclasses import dataclass

from graphgate.errors import InputError, Problem
from graphgate.launch import gpus
from graphgate.model.traits import Traits

_CPU_BYTES = 2 * 2**30  # of weights: a larger model is too slow on a CPU
_USUAL_GPU_BYTES = 80 * 2**30


@dataclass(frozen=True)
class Machine:
    """A machine, or several Slurm nodes."""

    gpus: int | None  # on all nodes together; None if the suite may take what it needs
    gpu_bytes: int  # the memory of each
    per_node: int | None  # the GPUs of one node, if there are several nodes

    def nodes_for(self, ranks: int) -> int:
        """Return the fewest nodes that share the ranks evenly."""
        nodes = 1
        while self.per_node and ranks > self.per_node * nodes:
            nodes *= 2
        return nodes


def for_model(traits: Traits, gpu_count: int | None, nodes: int) -> Machine:
    """Describe the machine that `--gpus` and `--nodes` name, or else this one.

    Where this one has no GPU, a small model gets none.
    """
    per_node = None
    if nodes > 1:
        if not gpu_count or gpu_count % nodes:
            message = f"--nodes {nodes} needs the number of GPUs on all of them together"
            fix = f"give a multiple of it, such as --gpus {8 * nodes}"
            raise InputError(Problem(message, fix=fix))
        per_node = gpu_count // nodes
    visible = gpus.visible()
    if gpu_count is None:
        if visible:
            gpu_count = len(visible)
        elif traits.weights is not None and traits.weights <= _CPU_BYTES:
            gpu_count = 0
    gpu_bytes = visible[0].total if visible else _USUAL_GPU_BYTES
    return Machine(gpu_count, gpu_bytes, per_node)
