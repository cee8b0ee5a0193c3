"""The recorder gives what a real CUDA graph gives, mistakes included. That needs only torch."""

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
from graphgate_cpu.kernels.recorder import RecordedGraph, capture  # noqa: E402

pytestmark = pytest.mark.engine


def new_values(state):
    state["rows"].add_(10)


def a_new_tensor_under_the_old_name(state):
    state["old"] = state["rows"]
    state["rows"] = state["rows"] + 10


def a_new_scalar(state):
    state["factor"] = 5


def a_new_length(state):
    state["length"] = 3


def new_slots(state):
    state["slots"].add_(1)


# Each change between the capture and the replay, and what the replay then leaves in the cache.
CACHES = {
    new_values: [0, 22, 24, 0],
    a_new_tensor_under_the_old_name: [0, 2, 4, 0],
    a_new_scalar: [0, 2, 4, 0],
    a_new_length: [0, 2, 4, 0],
    new_slots: [0, 0, 2, 4],
}


def replayed(change, graph, capturing, device):
    """Capture a write to a cache, make the change, replay, and return the cache."""
    state = {
        "rows": torch.tensor([1.0, 2.0, 3.0], device=device),
        "slots": torch.tensor([1, 2, 0], device=device),
        "factor": 2,
        "length": 2,
    }
    cache = torch.zeros(4, device=device)
    with capturing(graph):
        scaled = state["rows"][: state["length"]] * state["factor"]
        cache.index_copy_(0, state["slots"][: state["length"]], scaled)
    change(state)
    cache.zero_()  # a real capture runs nothing, and the recorder's runs it once
    graph.replay()
    return cache.tolist()


@pytest.mark.parametrize("change", CACHES)
def test_the_recorder_sees_new_values_and_nothing_else(change):
    assert replayed(change, RecordedGraph(), capture, "cpu") == CACHES[change]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
@pytest.mark.parametrize("change", CACHES)
def test_the_recorder_agrees_with_a_cuda_graph(change):
    real = replayed(change, torch.cuda.CUDAGraph(), torch.cuda.graph, "cuda")
    assert replayed(change, RecordedGraph(), capture, "cpu") == real
