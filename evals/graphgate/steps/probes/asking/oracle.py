"""Asks transformers the probe requests that a server has answered. See docs/reference/twins.md."""

import contextlib
import importlib.util
import json
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from graphgate.common import cache, files
from graphgate.engine import flags, packages
from graphgate.engine.replies import Body
from graphgate.errors import GraphgateError
from graphgate.launch.process import run_to_end
from graphgate.plan import Plan
from graphgate.steps.probes import measures, records
from graphgate.steps.probes.asking import grammar_masks, oracle_adapters
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.step import Context
from graphgate.store.records import Baseline, BaselineReply
from graphgate.store.reference import Reference

_MODULE = "graphgate_cpu.oracle"
_PACKAGES = ("torch", "torchvision", "transformers", "tokenizers", "pillow")
# The fields that it can follow.
_SENT_ON = (
    "messages",
    "chat_template_kwargs",
    "reasoning_effort",
    "continue_final_message",
    "tools",
    "tool_choice",
    "logit_bias",
    "temperature",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
    "min_tokens",
    "stop_token_ids",
    "ignore_eos",
)
_ITS_CODE = (
    "oracle.py",
    "oracle_prompt.py",
    "generation_settings.py",
    "checkpoint.py",
    "peft_files.py",
)
_CACHED = "answers.json"

# A request's body, and the tokens that the server generated, which the oracle is made to repeat.
OracleRequest = tuple[Body, list[str]]


@dataclass(frozen=True)
class _Inquired:
    """A server's reply, and what the oracle is asked about it."""

    reply: ProbeReply
    request: OracleRequest
    digest: str  # of the request. Its answer comes back under this


async def ask(context: Context, may_refuse: Mapping[str, bool]) -> None:
    """Store the oracle's replies to these probes, for each of which it may or may not refuse.

    Raises GraphgateError if transformers can't run the model.
    """
    variant = context.folder
    inquired = []
    for reply in records.current_replies(variant):
        if reply.probe in may_refuse and _is_asked(reply, may_refuse[reply.probe]):
            file = variant.path / records.request_file(reply.scene, reply.index)
            sent = oracle_adapters.located(json.loads(file.read_bytes()), context.plan, variant)
            if oracle_adapters.FIELD in sent or not reply.adapter:  # or it is someone else's
                inquired.append(_about(reply, sent, may_refuse[reply.probe]))
    answers = await _cached_answers(context, _by_digest(inquired))
    name = context.plan.suite.spec.oracle or ""
    recorded = Reference(
        model=variant.model,
        repeats=2,
        provenance=_versions(context.plan),
        evals={},
        probes=Baseline(name=name, replies=_as_replies(inquired, answers)),
    )
    files.write_atomic(variant.oracle_file, recorded.text())


async def answers_to(
    plan: Plan, replies: list[ProbeReply], bodies: list[Body]
) -> dict[str, BaselineReply]:
    """Return the oracle's replies to generated requests that are not stored."""
    inquired = []
    for reply, body in zip(replies, bodies, strict=True):
        if _is_asked(reply, may_refuse=True):
            inquired.append(_about(reply, body, may_refuse=True))
    return _as_replies(inquired, await run(plan, _by_digest(inquired)))


async def run(
    plan: Plan, requests: Mapping[str, OracleRequest], taps: Path | None = None
) -> dict[str, Any]:
    """Run transformers in a process of its own, and return its answers under the same keys.

    With `taps`, it saves its modules' outputs there, in a folder for each request.
    """
    orders = {
        "model": plan.model,
        "requests": requests,
        "taps": str(taps) if taps else None,
        "on_cpu": plan.launcher == flags.CPU_LAUNCHER,
        "is_tiny": bool(plan.twin),
    }
    with tempfile.TemporaryDirectory() as scratch:
        orders_file = Path(scratch, "orders.json")
        answers_file = Path(scratch, "answers.json")
        orders_file.write_text(json.dumps(orders))
        command = [sys.executable, "-m", _MODULE, str(orders_file), str(answers_file)]
        output = await run_to_end(command, packages.over(plan.packages, {}))
        if not answers_file.exists():
            raise GraphgateError(f"transformers could not answer for it: {output.cause[:400]}")
        return dict(json.loads(answers_file.read_bytes()))


def _is_asked(reply: ProbeReply, may_refuse: bool) -> bool:
    """Say whether the oracle is asked this. Of a refused request, it says if it would take it."""
    if reply.attempt or not reply.for_oracle:
        return False
    return bool(reply.steps or (reply.refusal and may_refuse))


def _about(reply: ProbeReply, sent: Body, may_refuse: bool) -> _Inquired:
    body = {}
    for field in (*_SENT_ON, oracle_adapters.FIELD):
        if field in sent:
            body[field] = sent[field]
    if grammar_masks.may_be_masked(sent):
        body["listed"] = grammar_masks.listed_tokens(reply.steps)
    if may_refuse:
        body["may_refuse"] = True
    request = (body, [token for token, _ in reply.steps])
    return _Inquired(reply, request, files.digest_of(request))


def _by_digest(inquired: list[_Inquired]) -> dict[str, OracleRequest]:
    return {item.digest: item.request for item in inquired}


def _as_replies(inquired: list[_Inquired], answers: dict[str, Any]) -> dict[str, BaselineReply]:
    """Return the answers as another side's replies, under the keys of the server's."""
    replies = {}
    for item in inquired:
        answer = answers[item.digest]
        body, _said = item.request
        if "listed" in body:
            answer = answer | {"steps": grammar_masks.rescaled(answer["steps"], item.reply.steps)}
        if answer.get("finish_reason") == "stop" and item.reply.tool_calls:
            answer = answer | {"finish_reason": "tool_calls"}  # it parses no calls itself
        replies[item.reply.key] = BaselineReply(
            read=measures.is_read(item.reply),
            noise=None,
            history=item.reply.history,
            **answer,
        )
    return replies


def _versions(plan: Plan) -> dict[str, Any]:
    """Return the versions of the packages that the oracle's process will import."""
    path = list(sys.path)
    if plan.packages:
        path.insert(0, str(plan.packages))
    versions: dict[str, str] = {}
    for name in _PACKAGES:
        for package in metadata.distributions(name=name, path=path):
            versions.setdefault(package.name, package.version)
    return {"versions": versions}


async def _cached_answers(context: Context, requests: dict[str, OracleRequest]) -> dict[str, Any]:
    """Answer from the cache, and run the oracle for the rest.

    Healthy variants generate the same tokens, so most of their requests are there already.
    """
    entry = _cache_entry(context)
    answers: dict[str, Any] = {}
    with contextlib.suppress(OSError):  # another run may be replacing it
        if entry and cache.is_whole(entry):
            answers = json.loads((entry / _CACHED).read_bytes())
    missing = {}
    for key, request in requests.items():
        if key not in answers:
            missing[key] = request
    if missing:
        context.say(f"asking transformers {len(missing)} requests")
        answers |= await run(context.plan, missing)
    if entry:
        with contextlib.suppress(OSError):  # a cache that can't be written only costs time
            if missing:
                text = json.dumps(answers)
                cache.store(entry, lambda draft: files.write_atomic(draft / _CACHED, text))
            cache.mark_used(entry)
    return answers


def _cache_entry(context: Context) -> Path | None:
    """Return where these weights' answers are cached, or None if they were not there to hash."""
    server = context.folder.manifest.servers[context.variant.name]
    model_files = {}
    for name, digest in (server.files or {}).items():
        if name.startswith("the model's"):
            model_files[name] = digest
    if not any(name.endswith((".safetensors", ".bin")) for name in model_files):
        return None
    spec = importlib.util.find_spec(_MODULE)
    assert spec
    assert spec.origin
    code = files.digest([Path(spec.origin).with_name(name) for name in _ITS_CODE])
    modified = (server.machine or {}).get("modified")
    on_cpu = context.plan.launcher == flags.CPU_LAUNCHER
    key = files.digest_of([model_files, modified, on_cpu, code, _versions(context.plan)])
    return cache.folder() / "oracle" / key
