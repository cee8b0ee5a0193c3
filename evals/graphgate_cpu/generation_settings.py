"""What a request's generation settings do to the logits, for the oracle. It imports no SGLang."""

from typing import Any

import torch
from torch import Tensor


def adjusted(logits: Tensor, body: dict[str, Any], written: Tensor, end_ids: list[int]) -> Tensor:
    """Return one step's logits as a server must report them, after the ids that are `written`.

    Penalties count only the reply's own tokens. Limits such as `top_k` narrow what is drawn, and
    leave the log-probabilities as they are.
    """
    counts = torch.bincount(written, minlength=len(logits))
    was_written = counts > 0
    logits = logits - body.get("frequency_penalty", 0) * counts
    logits = logits - body.get("presence_penalty", 0) * was_written
    factor = body.get("repetition_penalty", 1)
    less_likely = torch.where(logits < 0, logits * factor, logits / factor)
    logits = torch.where(was_written, less_likely, logits)
    if len(written) < body.get("min_tokens", 0):
        logits[[*end_ids, *body.get("stop_token_ids", [])]] = -torch.inf
    for token_id, bias in body.get("logit_bias", {}).items():
        logits[int(token_id)] += bias
    temperature: float = body.get("temperature") or 1
    return logits / temperature
