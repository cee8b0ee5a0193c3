"""What a capture may read, and when Python runs. On a GPU these try the real `CUDAGraph`."""

import torch

from cpu.gpu.tensors import IS_REAL, close, randn


def case_a_capture_reads_the_host():
    rows = randn(3)
    lengths = torch.tensor([1, 2])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        made = rows * lengths.max().item() * len(lengths.tolist())
    rows += 1
    lengths += 5
    graph.replay()
    close(made, rows * 4)


def case_a_capture_cannot_read_the_gpu_by_way_of_the_host():
    if IS_REAL:  # a failed capture would spoil the cases after it
        return
    import pytest

    from graphgate_cpu.kernels.recorder import CaptureError

    rows = randn(3)
    with pytest.raises(CaptureError), torch.cuda.graph(torch.cuda.CUDAGraph()):
        (rows.cpu() + 1).tolist()


def case_the_python_of_sglangs_own_operator_runs_only_at_the_capture():
    from sglang.srt.utils.custom_op import register_custom_op

    factors = [2]

    @register_custom_op(mutates_args=["out"])
    def times_the_latest_factor(rows: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(rows * factors[-1])

    rows = randn(3)
    out = randn(3)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        times_the_latest_factor(rows, out)
    rows += 1
    factors.append(3)
    graph.replay()
    close(out, rows * 2)


def case_a_side_stream_starts_where_it_forks():
    """As with DeepSeek's shared expert, whose input the routed ones overwrite at their end."""
    rows = randn(3)
    side = torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = rows * 2
        side.wait_stream(torch.cuda.current_stream())
        routed = doubled.clone()
        for _ in range(20):
            routed.neg_()
        doubled.copy_(routed * 0)
        with torch.cuda.stream(side):
            shared = doubled + 1
            for _ in range(40):
                shared.neg_()
        torch.cuda.current_stream().wait_event(side.record_event())
        total = routed + shared
    graph.replay()
    close(total, rows * 4 + 1)


def case_a_copy_of_fp8_in_a_graph_keeps_the_unrounded_values():
    if IS_REAL:
        return
    from graphgate_cpu.kernels import unrounded
    from graphgate_cpu.kernels.recorder import kept_whole

    rows = randn(64)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        quantised = torch.empty(64, dtype=unrounded.FP8, device="cuda")
        kept_whole(unrounded.write)(quantised, rows)
        copied = quantised.clone()
    rows += 1
    graph.replay()
    close(unrounded.read(copied), rows)
