"""What FlashAttention 3 and 4 share: a batch whose requests' queries are laid end to end."""

import itertools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphgate_cpu.gpu import attending
from graphgate_cpu.gpu.attending import Operands, Result, Scoring
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


class Batch(NamedTuple):
    """Where each request's rows lie. Keys are in pages, or else laid end to end."""

    query_starts: Tensor
    longest_query: int | None
    key_counts: Any
    page_table: Tensor | None
    key_starts: Any = None
    longest_key: int | None = None
    query_counts: Tensor | None = None


class Descales(NamedTuple):
    """What FP8 operands are multiplied by: [request, head of keys]."""

    queries: Tensor | None
    keys: Tensor | None
    values: Tensor | None


def scale_of(given: float | None, operands: Operands) -> float:
    """Return the scale of the scores, which by default goes by the size of a query."""
    if given is not None:
        return given
    cells = operands.queries.shape[-1]
    if operands.latent_queries is not None:
        cells += operands.latent_queries.shape[-1]
    return float(cells**-0.5)


def run(
    operands: Operands,
    scoring: Scoring,
    batch: Batch,
    descales: Descales,
    out: Tensor | None,
    *,
    with_log_sums: bool,
) -> Any:
    """Return the output, and with it the log-sums, by head, if they are wanted."""
    refuse_if(batch.query_starts is None, "FlashAttention on requests of one length")
    if not operands.queries.dtype == operands.keys.dtype == operands.values.dtype:
        raise TypeError("FlashAttention needs queries, keys and values of one type")
    if operands.queries.itemsize > 1:  # only its kernels for FP8 read them
        descales = Descales(None, None, None)
    is_descaled = descales.keys is not None and operands.latent_queries is not None
    refuse_if(is_descaled, "FlashAttention on a scaled latent cache")
    result = attending.new_result(operands, out, with_log_sums=with_log_sums)
    _attend(result, operands, scoring, batch, descales)
    if result.log_sums is None:
        return result.out
    return result.out, result.log_sums.T.contiguous()


@kept_whole
def _attend(
    result: Result, operands: Operands, scoring: Scoring, batch: Batch, descales: Descales
) -> None:
    for request, (start, end) in enumerate(itertools.pairwise(batch.query_starts.tolist())):
        count = end - start
        if batch.query_counts is not None:
            count = int(batch.query_counts[request])
        attending.check_longest(count, batch.longest_query, "max_seqlen_q")
        key_rows = _key_rows(batch, request, page_size=operands.keys.shape[1])
        descaled = _descaled(scoring, descales, request)
        attending.attend(result, operands, descaled, slice(start, start + count), key_rows)


def _key_rows(batch: Batch, request: int, page_size: int) -> tuple[Tensor, ...]:
    if batch.page_table is not None:
        count = int(batch.key_counts[request])
        return attending.in_pages(batch.page_table[request], page_size, count)
    start, end = batch.key_starts[request : request + 2].tolist()
    if batch.key_counts is not None:
        end = start + int(batch.key_counts[request])
    attending.check_longest(end - start, batch.longest_key, "max_seqlen_k")
    return (torch.arange(start, end),)


def _descaled(scoring: Scoring, descales: Descales, request: int) -> Scoring:
    for descale in (descales.queries, descales.keys):
        if descale is not None:
            scoring = scoring._replace(scale=scoring.scale * descale[request])
    if descales.values is not None:
        scoring = scoring._replace(value_scale=descales.values[request])
    return scoring
