"""What the cases of DeepSeek's attention share. On a real GPU, most of them need a Blackwell."""

import torch

from cpu.gpu.tensors import IS_REAL, close

EPS = 0.1  # large, so that a lost one shows
PAGE = 64
TURNS = torch.polar(torch.ones(64, 32), torch.linspace(0, 300, 64 * 32).view(64, 32))


def turns():
    """Return the table of turns, with each cosine beside its sine."""
    return torch.view_as_real(TURNS).flatten(-2).to("cuda")


def normed(rows, weight):
    rows = rows.cpu().float()
    return rows / (rows.square().mean(-1, keepdim=True) + EPS).sqrt() * weight.cpu()


def rotated(rows, positions):
    """Rotate the last 64 cells by SGLang's own PyTorch."""
    from sglang.srt.layers.attention.dsv4.dsv41_sparse import rope_tail

    return rope_tail(rows.cpu().float(), TURNS[positions.cpu()], 64)


def attended(queries, rows, scale, sink=None):
    """Attend from one query's [head, cell] to all of these rows."""
    weights = (scale * queries.cpu().double() @ rows.cpu().double().T).exp()
    total = weights.sum(-1, keepdim=True)
    if sink is not None:
        total += sink.cpu().exp()[:, None]
    return weights / total @ rows.cpu().double()[:, :512]


def close_but_for_rounding(got, wanted):
    """Compare results that a real GPU works out from 4 or 8 bits."""
    size = wanted.abs().max().cpu()
    close(got.cpu() / size, wanted.cpu() / size, 0.2 if IS_REAL else 1e-5)
