"""Plain PyTorch in the place of the kernels that narrow a draw, and verify drafts by one."""

from torch import Tensor

from graphgate_cpu.kernels import trees


def keep_top_k(probs: Tensor, top_k: Tensor) -> Tensor:
    """Keep each row's `top_k` likeliest tokens, and those that tie with the last of them."""
    ranked = probs.sort(descending=True).values
    last = top_k.long().clamp(1, probs.shape[-1]) - 1
    return _keep_from(probs, ranked.gather(-1, last[:, None]))


def keep_top_p(probs: Tensor, top_p: Tensor) -> Tensor:
    """Keep each row's fewest likeliest tokens that add up to `top_p`."""
    ranked = probs.sort(descending=True).values
    last = (ranked.cumsum(-1) < top_p[:, None]).sum(-1).clamp_max(probs.shape[-1] - 1)
    return _keep_from(probs, ranked.gather(-1, last[:, None]))


def keep_min_p(probs: Tensor, min_p: Tensor) -> Tensor:
    """Keep each row's tokens that are at least `min_p` times as likely as its likeliest."""
    return _keep_from(probs, probs.amax(-1, keepdim=True) * min_p[:, None])


def _keep_from(probs: Tensor, least: Tensor) -> Tensor:
    kept = probs * (probs >= least)
    return kept / kept.sum(-1, keepdim=True)


def sample_along_tree(
    predicts: Tensor,
    accept_index: Tensor,
    accept_token_num: Tensor,
    candidates: Tensor,
    retrive_index: Tensor,
    retrive_next_token: Tensor,
    retrive_next_sibling: Tensor,
    uniform_samples: Tensor,
    uniform_samples_for_final_sampling: Tensor,
    target_probs: Tensor,
    draft_probs: Tensor,
    threshold_single: float = 1.0,
    threshold_acc: float = 1.0,
    deterministic: bool = True,
) -> None:
    """Walk down each request's tree while a coin falls on a child, and then draw one more token.

    A child is taken as often as the target would draw it. The last token is none of the children
    that were turned down, so that all tokens follow the target's distribution.
    """
    for request, tokens in enumerate(candidates.tolist()):
        rows = retrive_index[request].tolist()
        path = [0]
        left = target_probs[request, 0].clone()  # of the last node, less the children turned down
        passed_over = 0.0
        child = int(retrive_next_token[request, 0])
        while child != trees.NONE and len(path) < accept_index.shape[1]:
            chance = float(left[tokens[child]])
            coin = float(uniform_samples[request, path[-1]])
            is_hit = coin * threshold_acc < passed_over + chance or chance >= threshold_single
            if chance > 0 and is_hit:
                predicts[rows[path[-1]]] = tokens[child]
                path.append(child)
                left = target_probs[request, child].clone()
                passed_over = 0.0
                child = int(retrive_next_token[request, child])
            else:
                left[tokens[child]] = 0
                passed_over += chance
                child = int(retrive_next_sibling[request, child])
        if len(path) < accept_index.shape[1]:
            left = (left - draft_probs[request, path[-1]]).clamp_min(0)
        predicts[rows[path[-1]]] = _drawn(left, uniform_samples_for_final_sampling[request])
        accept_index[request, : len(path)] = retrive_index[request, path]
        accept_token_num[request] = len(path) - 1


def _drawn(weights: Tensor, coin: Tensor) -> int:
    """Return the token on which a coin falls, where each has a share as large as its weight."""
    possible = weights.nonzero()[:, 0]
    if not len(possible):
        return len(weights) - 1
    ends = weights[possible].cumsum(0)
    passed = int((ends <= coin * ends[-1]).sum())
    return int(possible[min(passed, len(possible) - 1)])
