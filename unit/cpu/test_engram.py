"""The stand-in for Engram's lookup reads a table at the addresses that it is given."""

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")

from graphgate_cpu.kernels import engram  # noqa: E402


@pytest.mark.parametrize(
    ("ids", "rows"),
    [
        ([11, 9, 10, 12], [[2.5, 3, 28, 32], [0, 0, 0, 0], [1, 2, 6, 8], [0, 0, 0, 0]]),
        ([12], [[0, 0, 0, 0]]),
    ],
)
def test_a_shard_gives_its_own_rows_scaled_and_zeros_for_the_rest(ids, rows):
    weights = torch.tensor([[1, 2, 3, 4], [5, 6, 7, 8]]).to(torch.float8_e4m3fn)
    scales = torch.tensor([[1, 2], [0.5, 4]]).to(torch.float8_e8m0fnu)
    out = torch.ones(len(ids), 4, dtype=torch.bfloat16)
    addresses = (weights.data_ptr(), scales.data_ptr())
    engram.gather(*addresses, torch.tensor(ids), out, dim=4, block_size=2, row_lo=10, row_hi=12)
    assert out.tolist() == rows
