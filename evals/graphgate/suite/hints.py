"""What to write in the place of a key that graphgate does not know."""

from graphgate.errors import suggest
from graphgate.suite.schema import EvalSpec, Section, ServerSpec, SuiteSpec

# Our keys, each with its names in sgl-eval, lm-evaluation-harness, transformers or SGLang's tests.
_ELSEWHERE = {
    "examples": "limit num_examples num_questions num_samples n_samples max_samples samples",
    "concurrency": "num_threads threads parallel batch_size num_concurrent max_connections",
    "max_tokens": "max_new_tokens max_gen_toks max_completion_tokens max_output_tokens",
    "stop": "until stop_sequences stop_strings",
    "thinking": "enable_thinking",
    "system_prompt": "system system_message system_instruction",
    "threshold": "accuracy min_accuracy min_score score_threshold",
    "data": "dataset dataset_path data_path data_files",
    "benchmark": "task eval_name",
    "evals": "tasks benchmarks datasets",
    "model": "model_path model_name pretrained",
    "args": "other_args extra_args server_args flags",
    "temperature": "do_sample",
}
_OF_SGLANG = ("min_tokens", "min_new_tokens", "ignore_eos", "logit_bias", "stop_token_ids")
_HOMES: dict[str, type[Section]] = {
    "at the top level": SuiteSpec,
    "under an eval": EvalSpec,
    "under `server`": ServerSpec,
}


def our_name(key: str) -> str | None:
    """Return graphgate's name for another tool's key, or None if it is not one that we know."""
    for ours, other_names in _ELSEWHERE.items():
        if key in other_names.split():
            return ours
    return None


def for_key(key: str, allowed: list[str]) -> str:
    """Return the fix for an unknown key. `allowed` has the keys of the mapping that it is in."""
    if key in _OF_SGLANG and "extra_body" in allowed:
        return f"send it as `extra_body: {{{key}: ...}}`"
    ours = our_name(key) or key
    if ours in allowed:
        return f"graphgate calls it `{ours}`"
    for where, section in _HOMES.items():
        if ours in section.model_fields:
            return f"graphgate has `{ours}`, {where}"
    return suggest(key, allowed)
