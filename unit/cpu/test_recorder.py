"""What the recorded graph has in common with a CUDA graph."""

import contextlib
import weakref

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
from graphgate_cpu.kernels.recorder import (  # noqa: E402
    CaptureError,
    RecordedGraph,
    capture,
    is_capturing,
    kept_whole,
)

pytestmark = pytest.mark.engine


@contextlib.contextmanager
def captured():
    with capture(graph := RecordedGraph()):
        yield graph


def test_a_replay_reads_and_writes_the_memory_of_the_capture():
    given, cache = torch.zeros(2), torch.zeros(4)
    with captured() as graph:
        made = (given + 1).view(2, 1) * 2
        cache[2:] = made[:, 0]
    given.copy_(torch.tensor([1.0, 2.0]))
    graph.replay()
    assert made.tolist() == [[4], [6]]
    assert cache.tolist() == [0, 0, 4, 6]


def test_a_new_tensor_under_an_old_name_is_not_seen():
    """As with the prepared token ids, which were never copied to where the graph reads."""
    ids = torch.zeros(1)
    with captured() as graph:
        made = ids + 1
    ids.data = torch.ones(1)
    graph.replay()
    assert made.item() == 1


def test_branches_and_scalars_stay_as_they_were():
    """As with Engram's mask, which a batch with no images left out."""
    rows, batch = torch.ones(1), {"images": False, "gain": 2}
    with captured() as graph:
        made = -rows if batch["images"] else rows * batch["gain"]
    batch.update(images=True, gain=3)
    rows.fill_(5)
    graph.replay()
    assert made.item() == 10


def test_what_the_graph_made_starts_afresh_on_each_replay():
    given = torch.ones(1)
    with captured() as graph:
        total = torch.zeros(1).add_(given).unsqueeze_(0)
    given.fill_(3)
    graph.replay()
    graph.replay()
    assert total.tolist() == [[3]]


def test_an_operator_with_several_results_fills_them_all():
    given = torch.tensor([1.0, 2.0])
    with captured() as graph:
        value, index = given.max(0)
    given[0] = 9
    graph.replay()
    assert (value.item(), index.item()) == (9, 0)


def test_intermediates_are_not_kept_alive():
    given = torch.ones(1)
    with captured() as graph:
        middle = given + 1
        made = middle * 2
    storage = weakref.ref(middle.untyped_storage())
    del middle
    given.fill_(2)
    graph.replay()
    assert (storage(), made.item()) == (None, 6)


def test_nothing_is_recorded_after_the_capture():
    given = torch.zeros(1)
    with captured() as graph:
        given.add_(1)
    given.add_(10)
    graph.replay()
    assert given.item() == 12


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
@pytest.mark.parametrize(
    "read",
    [
        int,
        bool,
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: x.nonzero(),
        lambda x: x[x > 0],
    ],
)
def test_reading_values_during_a_capture_is_refused(mode, read):
    with getattr(torch, mode)(), pytest.raises(CaptureError), captured():
        read(torch.ones(1))


def test_a_kernel_that_is_kept_whole_reads_values_on_each_replay():
    @kept_whole
    def sum_of_first(count, rows, *, out):
        out.fill_(sum(rows.tolist()[: int(count)]))

    count, rows = torch.tensor(1), torch.tensor([1.0, 2.0, 4.0])
    with captured() as graph:
        total = torch.zeros(1)
        sum_of_first(count, rows * 2, out=total)
        made = total + 1
    count.fill_(3)
    graph.replay()
    assert made.item() == 15


def test_a_profiler_range_is_not_replayed():
    given = torch.ones(1)
    with captured() as graph, torch.profiler.record_function("step"):
        made = given * 2
    given.fill_(2)
    graph.replay()
    assert made.item() == 4


def test_code_can_tell_that_it_is_captured():
    with captured():
        assert is_capturing()
    assert not is_capturing()


def test_rows_are_repeated_in_a_graph_only_if_the_size_of_the_result_is_given():
    rows = torch.tensor([1, 2])
    times = torch.tensor([1, 2])
    with captured() as graph:
        made = rows.repeat_interleave(times, output_size=3)
    times.copy_(torch.tensor([2, 1]))
    graph.replay()
    assert made.tolist() == [1, 1, 2]
    with pytest.raises(CaptureError), captured():
        rows.repeat_interleave(times)


def test_scratch_is_reused_only_after_its_last_reader():
    given = torch.zeros(1)
    with captured() as graph:
        made = (given + 1) + ((given + 10) * 2 + 100) * 3
    with captured() as other:
        given.mul(5).add(7)
    given.fill_(1)
    for replayed in (graph, other, graph):
        replayed.replay()
    assert made.item() == 368
