"""Calls that would go wrong on a GPU, and that a plain PyTorch attention would get right."""

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
from graphgate_cpu.gpu.operators import cache, flash_attention, flashinfer_attention  # noqa: E402

pytestmark = pytest.mark.engine
ONE = torch.ones(1, dtype=torch.int32)


def starts(length):
    return torch.tensor([0, length])


def test_flash_attention_raises_for_a_request_longer_than_it_was_told():
    rows = torch.ones(3, 1, 4)
    with pytest.raises(ValueError, match="3 tokens, but max_seqlen_q is 2"):
        flash_attention.flash_attn_varlen_func(rows, rows, rows, starts(3), starts(3), 2, 3)


def test_a_key_outside_the_window_is_not_read():
    keys = torch.ones(3, 1, 4)
    keys[0] = torch.nan
    out = flash_attention.flash_attn_varlen_func(
        keys[2:], keys, keys, starts(1), starts(3), 1, 3, window_size=(1, 0)
    )
    assert out.flatten().tolist() == [1, 1, 1, 1]


def decoding_graphs_wrapper(length):
    """Return a wrapper whose buffers hold one request, with the keys 0, 1 and so on."""
    buffers = (starts(length), torch.arange(4), ONE)
    wrapper_class = flashinfer_attention.BatchDecodeWithPagedKVCacheWrapper
    wrapper = wrapper_class(torch.empty(0), "NHD", True, True, *buffers)
    wrapper.begin_forward(*buffers, 1, 1, 1, 1, q_data_type=torch.float32)  # as at the capture
    return wrapper


def decode(wrapper):
    values = torch.arange(4.0).view(4, 1, 1)
    return wrapper.forward(torch.zeros(1, 1, 1), (values, values), sm_scale=1.0).item()


def test_flashinfers_quick_plan_leaves_the_buffers_as_they_are():
    wrapper = decoding_graphs_wrapper(2)
    flashinfer_attention.fast_decode_plan(wrapper, starts(2), torch.tensor([2, 3]), ONE, 1, 1, 1, 1)
    assert decode(wrapper) == 0.5


def test_flashinfer_raises_if_the_hosts_plan_is_for_other_lengths():
    wrapper = decoding_graphs_wrapper(3)
    flashinfer_attention.fast_decode_plan(
        wrapper, starts(3), torch.arange(3), ONE, 1, 1, 1, 1, global_override_indptr_cpu=starts(2)
    )
    with pytest.raises(ValueError, match=r"planned for requests of \[2\] keys"):
        decode(wrapper)


def test_a_slot_below_zero_is_not_counted_from_the_end():
    rows = torch.ones(1, 2)
    pool = torch.zeros(4, 2)
    with pytest.raises(IndexError, match="no slot -2"):
        cache.store_cache((), rows, rows, pool, pool, torch.tensor([-2]), 4, 0)
