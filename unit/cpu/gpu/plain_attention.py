"""Attention by its definition, one query and one head at a time, and a batch to try it on."""

import itertools

import torch

from cpu.gpu.tensors import ints, randn

HEADS = 4
KEY_HEADS = 2
CELLS = 64
SCALE = 0.2  # not the default, so that a lost one shows


def starts(counts):
    return ints([0, *itertools.accumulate(counts)])


def causal(behind):
    return behind >= 0


def everything(behind):
    return True


def window(left):
    return lambda behind: 0 <= behind <= left


def attention(queries, keys, values, sees=causal, cap=None, sinks=None):
    """Return one request's output and log-sums. `sees` gets how far a key lies behind a query."""
    queries, keys, values = (rows.cpu().double() for rows in (queries, keys, values))
    group = queries.shape[1] // keys.shape[1]
    out = torch.zeros(*queries.shape[:2], values.shape[-1])
    log_sums = torch.zeros(queries.shape[:2])
    for row, head in itertools.product(range(len(queries)), range(queries.shape[1])):
        place = len(keys) - len(queries) + row
        seen = [key for key in range(len(keys)) if sees(place - key)]
        scores = SCALE * keys[seen, head // group] @ queries[row, head]
        if cap:
            scores = cap * torch.tanh(scores / cap)
        total = scores.exp().sum()
        if sinks is not None:
            total += sinks.cpu()[head].double().exp()
        out[row, head] = scores.exp() / total @ values[seen, head // group]
        log_sums[row, head] = total.log()
    return out, log_sums


class Batch:
    """Two requests, whose keys lie on shuffled pages of a cache: [page, token, head, cell]."""

    def __init__(
        self, query_counts=(2, 3), page_size=16, key_heads=KEY_HEADS, cells=(CELLS, CELLS)
    ):
        self.query_counts = list(query_counts)
        self.key_counts = [19, 7]
        self.page_size = page_size
        self.queries = randn(sum(query_counts), HEADS, cells[0])
        pages = 256 // page_size
        self.key_cache = randn(pages, page_size, key_heads, cells[0])
        self.value_cache = randn(pages, page_size, key_heads, cells[1])
        self.page_table = ints(torch.randperm(pages).view(2, -1).tolist())

    def rows(self, cache):
        """Return each request's rows of a cache."""
        tables = zip(self.page_table, self.key_counts, strict=True)
        return [cache[pages].flatten(0, 1)[:count] for pages, count in tables]

    def slots(self):
        """Return the pages that are in use, end to end, where a page is one token."""
        tables = zip(self.page_table, self.key_counts, strict=True)
        return torch.cat([pages[:count] for pages, count in tables])

    def wanted(self, **scoring):
        queries = self.queries.split(self.query_counts)
        requests = zip(queries, self.rows(self.key_cache), self.rows(self.value_cache), strict=True)
        outs, log_sums = zip(*(attention(*request, **scoring) for request in requests), strict=True)
        return torch.cat(outs), torch.cat(log_sums)


def latent_batch(query_counts, page_size):
    """Return a batch of DeepSeek's sizes, whose values are the first 512 cells of its keys."""
    batch = Batch(query_counts, page_size, key_heads=1, cells=(576, 512))
    batch.queries /= 4
    batch.value_cache = batch.key_cache[..., :512]
    return batch


def merge_case(merge, unit):
    """Return what a merge of two halves gives, and what it should. `unit` is its log's, in nats."""
    queries = randn(2, HEADS, CELLS)
    keys = randn(8, HEADS, CELLS)
    values = randn(8, HEADS, CELLS)
    states = []
    for half in (slice(3), slice(3, None)):
        out, log_sums = attention(queries, keys[half], values[half], everything)
        states += [out.to("cuda", queries.dtype), (log_sums / unit).cuda()]
    out, log_sums = merge(*states)
    return (out, log_sums * unit), attention(queries, keys, values, everything)
