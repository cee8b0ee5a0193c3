"""SGLang's own communicators on three ranks, against sums that are worked out by hand."""

import torch

from cpu.gpu.ranks import on_ranks
from cpu.gpu.tensors import ints
from graphgate_cpu.kernels import recorder

GPU = torch.device("cuda", 0)


def check_custom_all_reduce(rank, group):
    from sglang.srt.distributed.device_communicators.custom_all_reduce_v2 import CustomAllReduceV2

    communicator = CustomAllReduceV2(group, GPU, max_size=4096)
    given = torch.full((2, 4), 10.0**rank, device="cuda")
    assert communicator.custom_all_reduce(given).unique().tolist() == [111]
    assert given.unique().tolist() == [10**rank]


def check_nccl(rank, nccl):
    gathered = ints([9] * 6)
    nccl.all_gather(gathered, ints([rank, 5]))
    assert gathered.tolist() == [0, 5, 1, 5, 2, 5]
    sizes = [1, 0, 2]
    nccl.all_gather(gathered[:3], ints([rank] * sizes[rank]), sizes=sizes)
    assert gathered[:3].tolist() == [0, 2, 2]
    share = ints([9])
    nccl.reduce_scatter(share, ints([1, 2, 3]) * 10**rank)
    assert share.tolist() == [111 * (rank + 1)]
    share = ints([9] * sizes[rank])
    nccl.reduce_scatter(share, ints([1, 2, 3]) * 10**rank, sizes=sizes)
    assert share.tolist() == [[111], [], [222, 333]][rank]


def check_nccl_in_a_graph(rank, nccl):
    """Check a sum whose tensor is the graph's scratch, and so lies elsewhere in a replay."""
    given = ints([0])
    graph = recorder.RecordedGraph()
    with recorder.capture(graph):
        scratch = given * 10**rank
        nccl.all_reduce(scratch)
        total = scratch + 1
        del scratch
    given.fill_(2)
    graph.replay()
    assert total.tolist() == [223]


def check_torchs_collectives(rank, group):
    from sglang.srt.distributed.utils import all_gather_single, reduce_scatter_single

    stacked = ints([[[9, 9]]] * 3)
    all_gather_single(stacked, ints([[rank, 5]]), group=group)
    assert stacked.tolist() == [[[0, 5]], [[1, 5]], [[2, 5]]]
    share = ints([9])
    reduce_scatter_single(share, ints([1, 2, 3]) * 10**rank, group=group)
    assert share.tolist() == [111 * (rank + 1)]


@on_ranks(3)
def case_collectives(rank, group):
    from sglang.srt.distributed.device_communicators.pynccl import PyNcclCommunicator

    check_custom_all_reduce(rank, group)
    check_torchs_collectives(rank, group)
    nccl = PyNcclCommunicator(group, GPU)
    with nccl.change_state(enable=True):
        check_nccl(rank, nccl)
        check_nccl_in_a_graph(rank, nccl)
