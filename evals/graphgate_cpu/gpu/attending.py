"""Attention for one request, which the stand-ins for every library's kernels share.

The libraries differ only in how they say where a request's queries and keys lie.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from graphgate_cpu.kernels import unrounded

NO_LIMIT = -1  # as a window's reach
TO_BASE_2 = math.log2(math.e)


class Scoring(NamedTuple):
    """How scores become weights. A request's last query stands at its last key."""

    scale: float | Tensor  # a tensor has one for each head of keys, or one for all
    causal: bool
    left: int = NO_LIMIT  # how many keys a query sees before its own
    right: int = NO_LIMIT
    cap: float | None = None
    sinks: Tensor | None = None  # for each head, a score that takes weight and gives nothing
    value_scale: float | Tensor = 1.0


class Operands(NamedTuple):
    """The tensors of a call. Each ends in [head, cell], and keys and values may be in pages."""

    queries: Tensor
    keys: Tensor
    values: Tensor
    latent_queries: Tensor | None = None  # MLA scores these against the values


class Result(NamedTuple):
    """Where a call's results go."""

    out: Tensor  # [query, head, cell]
    log_sums: Tensor | None  # [query, head], in nats, if the caller wants them


def new_result(operands: Operands, out: Tensor | None, *, with_log_sums: bool) -> Result:
    """Allocate what the caller has not. For FP8 a GPU gives bfloat16, which is float32 here."""
    queries = operands.queries
    shape = queries.shape[:2]
    if out is None:
        dtype = torch.float32 if queries.itemsize == 1 else queries.dtype
        out = queries.new_zeros((*shape, operands.values.shape[-1]), dtype=dtype)
    if not with_log_sums:
        return Result(out, None)
    return Result(out, queries.new_zeros(shape, dtype=torch.float32))


def in_base_2(result: Result) -> Any:
    """Return a result as FlashInfer does: the output, and with it any log-sums in base 2."""
    if result.log_sums is None:
        return result.out
    return result.out, result.log_sums * TO_BASE_2


def in_pages(pages: Tensor, page_size: int, length: int) -> tuple[Tensor, Tensor]:
    """Return the page of each of a request's keys, and its place on that page."""
    places = torch.arange(length)
    return pages[places // page_size], places % page_size


def check_longest(length: int, longest: Any, name: str) -> None:
    """Raise an error if a request is longer than the kernel was told: a GPU would skip rows."""
    if longest is not None and length > longest:
        raise ValueError(f"Attention got a request of {length} tokens, but {name} is {longest}")


def attend(
    result: Result,
    operands: Operands,
    scoring: Scoring,
    query_rows: slice,
    key_rows: tuple[Tensor, ...],
    mask: Tensor | None = None,
) -> None:
    """Attend for one request. `key_rows` index the cache, and `mask` is [query, key]."""
    queries = unrounded.read(operands.queries, query_rows)
    if not len(queries):
        return
    is_seen = _seen(len(queries), len(key_rows[0]), scoring)
    if mask is not None:
        is_seen &= mask
    # A key that no query sees is not read, as its page may have been freed.
    is_read = is_seen.any(0)
    key_rows = tuple(index[is_read] for index in key_rows)
    keys = unrounded.read(operands.keys, key_rows)
    values = unrounded.read(operands.values, key_rows)
    if operands.latent_queries is not None:
        queries = torch.cat([queries, unrounded.read(operands.latent_queries, query_rows)], -1)
        keys = torch.cat([keys, values], -1)
    keys = keys * torch.as_tensor(scoring.scale).reshape(-1, 1)
    values = values * torch.as_tensor(scoring.value_scale).reshape(-1, 1)

    by_head = [rows.transpose(0, 1) for rows in (queries, keys, values)]
    is_seen = is_seen[:, is_read]
    if scoring.cap or scoring.sinks is not None or result.log_sums is not None:
        out, log_sums = _with_log_sums(by_head, is_seen, scoring)
        if result.log_sums is not None:
            result.log_sums[query_rows] = log_sums.T
    else:  # the same, and much quicker
        q, k, v = [rows[None] for rows in by_head]
        out = functional.scaled_dot_product_attention(q, k, v, is_seen, scale=1, enable_gqa=True)[0]
    result.out[query_rows] = out.transpose(0, 1)


def _seen(queries: int, keys: int, scoring: Scoring) -> Tensor:
    """Return which keys each query sees."""
    is_seen = torch.ones(queries, keys, dtype=torch.bool)
    diagonal = keys - queries
    if scoring.causal:
        is_seen.tril_(diagonal)
    elif scoring.right >= 0:
        is_seen.tril_(diagonal + scoring.right)
    if scoring.left >= 0:
        is_seen.triu_(diagonal - scoring.left)
    return is_seen


def _with_log_sums(
    by_head: list[Tensor], is_seen: Tensor, scoring: Scoring
) -> tuple[Tensor, Tensor]:
    """Return attention, and the log of its softmax's sum. A query that sees nothing gets zeros."""
    queries, keys, values = by_head
    group = len(queries) // len(keys)
    scores = queries @ keys.repeat_interleave(group, 0).mT
    if scoring.cap:
        scores = scoring.cap * (scores / scoring.cap).tanh()
    log_sums = scores.masked_fill_(~is_seen, -torch.inf).logsumexp(-1)
    if scoring.sinks is not None:
        log_sums = log_sums.logaddexp(scoring.sinks[:, None].float())
    weights = (scores - log_sums[..., None]).exp_().masked_fill_(~is_seen, 0)
    return weights @ values.repeat_interleave(group, 0), log_sums


def merge(
    first: Tensor, first_sums: Tensor, second: Tensor, second_sums: Tensor
) -> tuple[Tensor, Tensor]:
    """Return attention to two sets of keys together, from attention to each."""
    log_sums = first_sums.logaddexp(second_sums)
    first_share = (first_sums - log_sums).exp()[..., None]
    second_share = (second_sums - log_sums).exp()[..., None]
    return (first * first_share + second * second_share).to(first.dtype), log_sums
