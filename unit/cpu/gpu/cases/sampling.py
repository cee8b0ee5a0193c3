"""FlashInfer's samplers, against SGLang's sampler in PyTorch, and the penalties' kernels."""

import torch

from cpu.gpu.tensors import close, ints, only_on, randn

CHANCES = [0.05, 0.4, 0.1, 0.25, 0.2, 0, 0, 0]
DRAWS = 4000
NO_LIMIT = 1 << 30


def floats(values):
    return torch.tensor(values, dtype=torch.float32, device="cuda")


def shares(tokens):
    return tokens.cpu().bincount(minlength=len(CHANCES)) / len(tokens)


def many(value):
    return floats([value]).repeat_interleave(DRAWS, dim=0)


def drawn_by_sglang(top_k, top_p, min_p):
    from sglang.srt.layers.sampler import top_k_top_p_min_p_sampling_from_probs_torch as sample

    limits = (many(top_k).int(), many(top_p), many(min_p))
    return sample(many(CHANCES), *limits, True, None, None)


def case_top_k_and_top_p_are_joint():
    from flashinfer.sampling import top_k_top_p_sampling_from_probs as sample

    for top_k, top_p in [(2, 1), (NO_LIMIT, 0.7), (3, 0.7), (3, 0.5)]:
        limits = (many(top_k).int(), many(top_p))
        tokens = sample(many(CHANCES), *limits, filter_apply_order="joint")
        close(shares(tokens), shares(drawn_by_sglang(top_k, top_p, 0)), 0.04)


def case_top_p_is_by_default_of_what_top_k_leaves():
    from flashinfer.sampling import top_k_top_p_sampling_from_probs as sample

    tokens = sample(many(CHANCES), many(3).int(), many(0.7))
    close(shares(tokens), shares(drawn_by_sglang(2, 1, 0)), 0.04)


def case_min_p():
    from flashinfer.sampling import min_p_sampling_from_probs as sample

    tokens = sample(many(CHANCES), many(0.4))
    close(shares(tokens), shares(drawn_by_sglang(NO_LIMIT, 1, 0.4)), 0.04)


def case_top_k_renorm():
    from flashinfer.sampling import top_k_renorm_probs

    kept = top_k_renorm_probs(floats([CHANCES, CHANCES]), ints([2, NO_LIMIT]))
    close(kept, floats([[0, 8 / 13, 0, 5 / 13, 0, 0, 0, 0], CHANCES]))


def case_top_p_renorm():
    from flashinfer.sampling import top_p_renorm_probs
    from sglang.srt.layers.sampler import top_p_normalize_probs_torch

    chances = randn(3, 64, dtype=torch.float32).softmax(-1)
    top_p = floats([0.1, 0.5, 0.9])
    close(top_p_renorm_probs(chances, top_p), top_p_normalize_probs_torch(chances, top_p))


def case_the_rows_of_a_request_share_its_temperature():
    from sglang.kernels.ops.speculative.dspark.dspark_accept import SoftmaxTemp

    logits = randn(6, 64, dtype=torch.float32)
    arguments = {"logits": logits, "temperatures": floats([0.5, 2.0]), "rows_per_request": 3}
    close(SoftmaxTemp.flashinfer(**arguments), SoftmaxTemp.torch(**arguments))


@only_on("1.0.1")
def case_only_real_and_accepted_tokens_are_counted():
    from sglang.kernels.ops.sampling.penalty_counts import accumulate_penalty_counts

    counts = ints([[0, 0, 0, 0], [1, 0, 0, 0]])
    lengths = ints([0, 1])
    tokens = ints([[1, 1, 1, 1, 1], [0, 0, 4, 2, 3]])
    accepted = ints([[1, 1, 1, 1, 1], [1, 1, 1, 1, 0]], torch.bool)
    second = ints([1], torch.int64)
    accumulate_penalty_counts(counts, lengths, second, second, tokens, accepted)
    assert counts.tolist() == [[0, 0, 0, 0], [3, 0, 1, 0]]
    assert lengths.tolist() == [0, 4]


def penalised(logits, said):
    """Apply a frequency of 0.5, a presence of 0.25, a repetition of 2, and no stop before 3."""
    wanted = logits.tolist()
    for token in set(said):
        logit = wanted[token] - 0.5 * said.count(token) - 0.25
        wanted[token] = min(logit * 2, logit / 2)
    if len(said) < 3:
        wanted[7] = -torch.inf
    return floats(wanted)


@only_on("1.0.1")
def case_a_draft_is_penalised_by_the_drafts_before_it():
    from sglang.kernels.ops.sampling.verify_penalties import apply_verify_penalties

    tree = (ints([[1, -1, 3, -1]], torch.int64), ints([[-1, 2, -1, -1]], torch.int64))
    in_the_tree = [[1], [1, 4], [1, 1], [1, 1, 5]]
    in_a_chain = [[1], [1, 4], [1, 4, 1], [1, 4, 1, 5]]
    rows = (ints([0], torch.int64), ints([1], torch.int64))
    history = (ints([[9] * 8, [0, 1, 0, 0, 0, 0, 0, 0]]), ints([72, 1]))
    penalties = (floats([9, 0.5]), floats([9, 0.25]), floats([9, 2]))
    stops = (ints([0, 3]), ints([[0, 0], [7, 8]], torch.int64))
    drafts = ints([[1, 4, 1, 5]])
    for links, paths in [(tree, in_the_tree), ((None, None), in_a_chain)]:
        before = randn(4, 8, dtype=torch.float32)
        logits = before.clone()
        apply_verify_penalties(logits, drafts, *links, *rows, *history, *penalties, *stops)
        for node, said in enumerate(paths):
            close(logits[node], penalised(before[node], said))
