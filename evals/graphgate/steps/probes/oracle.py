"""Asks transformers the probe requests that a server has answered. See docs/reference/twins.md."""

import contextlib
import importlib.util
import json
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

from graphgate.common import cache, files
from graphgate.engine import flags, packages
from graphgate.engine.replies import Body
from graphgate.errors import GraphgateError
from graphgate.launch.process import run_to_end
from graphgate.plan import Plan
from graphgate.steps.probes import decoding, many_images, measures, records
from graphgate.steps.probes.records import TRAFFIC, ProbeReply
from graphgate.steps.step import Context
from graphgate.store.records import Baseline, BaselineReply
from graphgate.store.reference import Reference

_MODULE = "graphgate_cpu.oracle"
_PACKAGES = ("torch", "torchvision", "transformers", "tokenizers", "pillow")
_SENT_ON = ("messages", "chat_template_kwargs", "logit_bias")
_NOT_COMPARED = (decoding.NAME, many_images.NAME)  # with any side

Request = tuple[Body, list[str]]  # with the tokens that the server generated
Asked = list[tuple[ProbeReply, Request]]


async def ask(context: Context) -> None:
    """Raises GraphgateError if transformers can't run the model."""
    own, asked = context.folder, []
    for reply in records.current_replies(own):
        if _is_asked(reply):
            file = own.path / records.request_file(reply.scene, reply.index)
            asked.append((reply, _request(reply, json.loads(file.read_bytes()))))
    replies = _as_replies(asked, await _cached_answers(context, _by_digest(asked)))
    probes = Baseline(name=context.plan.suite.spec.oracle or "", replies=replies)
    recorded = Reference(
        model=own.model, repeats=2, provenance=_versions(context.plan), evals={}, probes=probes
    )
    files.write_atomic(own.oracle_file, recorded.text())


async def answers_to(
    plan: Plan, replies: list[ProbeReply], bodies: list[Body]
) -> dict[str, BaselineReply]:
    """For requests that are not stored."""
    pairs = zip(replies, bodies, strict=True)
    asked = [(reply, _request(reply, body)) for reply, body in pairs if _is_asked(reply)]
    return _as_replies(asked, await run(plan, _by_digest(asked)))


def _is_asked(reply: ProbeReply) -> bool:
    """Of a request that the server refused, it says only whether it would take it."""
    is_compared = reply.for_oracle and not (reply.attempt or reply.probe in _NOT_COMPARED)
    return is_compared and bool(reply.steps or (reply.refusal and reply.probe == TRAFFIC))


def _request(reply: ProbeReply, sent: Body) -> Request:
    body = {key: sent[key] for key in _SENT_ON if key in sent}
    body |= {"may_refuse": True} if reply.probe == TRAFFIC else {}
    return body, [token for token, _ in reply.steps]


def _by_digest(asked: Asked) -> dict[str, Request]:
    return {files.digest_of(request): request for _, request in asked}


def _as_replies(asked: Asked, answers: dict[str, Any]) -> dict[str, BaselineReply]:
    replies = {}
    for reply, request in asked:
        answer = answers[files.digest_of(request)] | {"history": reply.history}
        replies[reply.key] = BaselineReply(read=measures.is_read(reply), noise=None, **answer)
    return replies


def _versions(plan: Plan) -> dict[str, Any]:
    path = [str(plan.packages), *sys.path] if plan.packages else sys.path
    versions: dict[str, str] = {}
    for name in _PACKAGES:
        for package in metadata.distributions(name=name, path=path):
            versions.setdefault(package.name, package.version)
    return {"versions": versions}


async def _cached_answers(context: Context, requests: dict[str, Any]) -> dict[str, Any]:
    """Healthy variants generate the same tokens, so most of their requests are there already."""
    server = context.folder.manifest.servers[context.variant.name]
    weights = {k: v for k, v in (server.files or {}).items() if k.startswith("the model's")}
    spec, on_cpu = importlib.util.find_spec(_MODULE), context.plan.launcher == flags.CPU_LAUNCHER
    assert spec and spec.origin
    code = files.digest([Path(spec.origin), Path(spec.origin).with_name("checkpoint.py")])
    if not any(name.endswith((".safetensors", ".bin")) for name in weights):
        weights = {}  # they were not there to be hashed, so nothing is cached
    modified = (server.machine or {}).get("modified")
    key = files.digest_of([weights, modified, on_cpu, code, _versions(context.plan)])
    entry, known = cache.folder() / "oracle" / key, dict[str, Any]()
    with contextlib.suppress(OSError):  # another run may be replacing it
        if weights and cache.is_whole(entry):
            known = json.loads((entry / "answers.json").read_bytes())
    missing = {key: request for key, request in requests.items() if key not in known}
    if missing:
        context.say(f"asking transformers {len(missing)} requests")
        known |= await run(context.plan, missing)
    with contextlib.suppress(OSError):  # a cache that can't be written only costs time
        if weights and missing:
            text = json.dumps(known)
            cache.store(entry, lambda draft: files.write_atomic(draft / "answers.json", text))
        cache.mark_used(entry)
    return known


async def run(plan: Plan, requests: dict[str, Any], taps: Path | None = None) -> dict[str, Any]:
    """With `taps`, it saves its modules' outputs there, in a folder for each request."""
    orders: dict[str, object] = {
        "model": plan.model,
        "requests": requests,
        "taps": taps and str(taps),
    }
    orders |= {"on_cpu": plan.launcher == flags.CPU_LAUNCHER, "is_tiny": bool(plan.twin)}
    with tempfile.TemporaryDirectory() as scratch:
        given, answers = Path(scratch, "orders.json"), Path(scratch, "answers.json")
        given.write_text(json.dumps(orders))
        command = [sys.executable, "-m", _MODULE, str(given), str(answers)]
        lines = await run_to_end(command, packages.over(plan.packages, {}))
        if not answers.exists():
            raise GraphgateError(f"transformers could not answer for it: {lines[-1][:400]}")
        return dict(json.loads(answers.read_bytes()))
