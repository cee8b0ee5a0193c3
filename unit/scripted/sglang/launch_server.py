"""Serves SGLang's endpoints and writes its log lines, as the JSON in $SCRIPT says.

Every request and launch is appended to the file $SCRIPTED_LOG.
"""

import argparse
import asyncio
import json
import math
import os
import signal
import subprocess
import sys
import time
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

from sglang import BUILT_IN, __version__, generating, gpu, model, web
from sglang.faults import Faults
from sglang.srt.server_args import ServerArgs

ServerArgs.add_cli_args(parser := argparse.ArgumentParser())
args = parser.parse_args()
script = BUILT_IN | json.loads(os.environ.get("SCRIPT", "{}"))
if "texts_file" in script:
    script["texts"] = json.loads(Path(script["texts_file"]).read_text())
fraction = args.mem_fraction_static or 0.7
ready_at = time.monotonic() + script.get("warm_up", 0)
graph = args.cuda_graph_backend_prefill == "breakable"
buckets = args.cuda_graph_bs_prefill or [4, 256, 1024, 4096]
passes, asked, aborts, running = Counter(), Counter(), {}, []


def has(flags):
    return all(f"--{flag}" in sys.argv or flag in os.environ for flag in flags)


if has(script.get("resolves_needs", ())):
    vars(args).update(script.get("resolves", {}))
faults = Faults(script.get("fault") if has(script.get("fault_needs", ())) else None, args)


def log(text):
    print(time.strftime("[%Y-%m-%d %H:%M:%S] ") + text, flush=True)


def note(**event):
    if path := os.environ.get("SCRIPTED_LOG"):
        with Path(path).open("a") as file:
            file.write(json.dumps(event | {"time": time.time(), "port": args.port}) + "\n")


def die(cause):
    log(f'Scheduler hit an exception: Traceback (most recent call last):\n  File "x.py"\n{cause}')
    log("AssertionError: an echo of it, in clean-up")
    log("Received sigquit from a child process. It usually means the child failed.")
    time.sleep(script.get("linger", 0))
    os.kill(os.getpid(), signal.SIGKILL)


def refuse(status, message):
    body = {"object": "error", "message": message, "type": "Error", "param": None, "code": status}
    return web.json_response(body, status=status)


def completion(text, tokens=3, prompt_tokens=9, finish="stop", **choice):
    message = {"role": "assistant", "content": text, "reasoning_content": None}
    return {
        "id": "0",
        "object": "chat.completion",
        "created": 0,
        "model": args.model_path,
        "choices": [{"index": 0, "message": message, "finish_reason": finish, **choice}],
        "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": tokens, "total_tokens": 0},
    }


def failure(request, kind):
    match kind:
        case "reset":
            request.transport.abort()
            return web.Response()
        case "abort":
            return web.json_response(completion("\\boxed{0}", finish="abort"))
        case "stream-error":
            event = 'data: {"error": {"message": "it broke", "code": 500}}\n\ndata: [DONE]\n\n'
            return web.Response(text=event, content_type="text/event-stream")
        case "garbage":
            return web.Response(text='{"choices": [{"mess')
        case "huge":
            return web.Response(" " * (65 << 20))
    return refuse(int(kind), f"scripted {kind}")


async def answer_question(request, body, prompt):
    number, key = prompt.number, str(prompt.number)
    asked[key] += 1
    if number == script.get("crash_at"):
        await asyncio.sleep(script.get("crash_after", 0))
        die("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")
    if asked[key] <= len(kinds := script.get("failures", {}).get(key, ())):
        return failure(request, kinds[asked[key] - 1])
    hangs = number in script.get("hang", ()) or number >= script.get("hang_from", 10**9)
    aborted = aborts.setdefault(body.get("rid"), asyncio.Event())
    delay = script.get("choice_delay", 0) * bool(prompt.urls) or script.get("delay", 0)
    running.append(number)
    try:
        await asyncio.wait_for(aborted.wait(), 3600 if hangs else delay)
        return web.json_response(completion("", finish="abort"))
    except TimeoutError:
        pass
    except asyncio.CancelledError:
        note(event="disconnected", number=number)
        raise
    finally:
        running.remove(number)
    if body.get("logprobs"):
        content = model.likely_answer(prompt, script)[: body["max_tokens"]]
        text = "".join(position["token"] for position in content)
        logprobs = None if script.get("no_logprobs") else {"content": content}
        finish = "length" if len(content) == body["max_tokens"] else "stop"
        return completion(text, len(content), prompt.tokens, finish, logprobs=logprobs)
    text = script.get("texts", {}).get(key, model.eval_answer(prompt, script))
    if number in script.get("cut_off", ()):
        return completion(text, body["max_tokens"], prompt.tokens, "length")
    return completion(text, 10 + number, prompt.tokens)


async def encode_images(prompt):
    if "page" not in script or not prompt.urls:
        return None
    width, height = model.look(prompt.urls[0])[1]
    if width < 2000:
        return None
    if script["page"] == "refuse":
        return refuse(400, "The input is longer than the model's context length")
    await asyncio.sleep(3600 if script["page"] == "hang" else 0)
    used = gpu.at(fraction, gpu.USED_MIB) + gpu.PAGE_MIB * width * height // 4096**2
    if used > gpu.TOTAL_MIB:
        die("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB")
    gpu.use(used)
    return await asyncio.sleep(0.05)


def effort_of(body):
    """The effort that reaches the chat template, or None if thinking is off there."""
    if not body.get("chat_template_kwargs", {}).get("thinking") or script.get("never_thinks"):
        return None
    effort = body.get("reasoning_effort", "high")
    return "high" if effort == script.get("ignores_effort") else effort


def steered_reply(body, prompt):
    choices = generating.choices(body)
    tokens = sum(len(choice["logprobs"]["content"]) for choice in choices)
    if script.get("no_logprobs"):
        choices = [choice | {"logprobs": None} for choice in choices]
    return completion("", tokens, prompt.tokens) | {"choices": choices}


async def answer_probe(body, prompt):
    if refusal := await encode_images(prompt):
        return refusal
    if prompt.urls and script.get("text_only") and not script.get("sees_all_the_same"):
        return refuse(400, "Model only supports text input")
    if prompt.urls and "image_error" in script:
        return refuse(*script["image_error"])
    if body.get("logprobs") and "logprobs_error" in script:
        return refuse(*script["logprobs_error"])
    if faults.is_upset_by(prompt, "odd-refusal"):
        return refuse(400, script.get("refusal", "scripted 400"))
    if len(prompt.urls) > script.get("most_images", 99):
        return refuse(400, "Image count exceeds limit")
    if script.get("no_ffmpeg") and "video_url" in json.dumps(body):
        return refuse(500, "No module named 'decord'")
    if faults.is_upset_by(prompt, "odd-crash") and not Path("mended").exists():
        die("IndexError: index 9 is out of bounds")
    asked["probes"] += bool(body.get("logprobs"))
    turn = asked["probes"] if body.get("logprobs") else 0
    if turn in script.get("refused_probes", ()):
        return refuse(400, "scripted 400")
    await asyncio.sleep(3600 * (turn >= script.get("hang_from_probe", 10**9)))
    if speed := script.get("speeds", {}).get(str(prompt.tokens)):
        await asyncio.sleep(prompt.tokens / speed / script["speed_up"])
    if generating.is_steered(body):
        return steered_reply(body, prompt)
    faults.in_flight.append(prompt)
    overlap = 0.03 if faults.name in ("leak", "mixed-batch", "crowd") else 0
    await asyncio.sleep(overlap)
    urls = faults.seen(prompt, body)
    await asyncio.sleep(overlap)
    faults.in_flight.remove(prompt)
    words = ["garbage"] if urls is None else model.probe_answer(prompt, urls)
    if "only" in script and script["only"] not in (
        honest := model.probe_answer(prompt, prompt.urls)
    ):
        words = honest
    if turn in script.get("garbled_probes", ()):
        words = ["garbage"]
    if "always" in script and prompt.urls:
        words = [script["always"]]
    if faults.name == "frozen":
        words[8:] = words[7:8] * len(words[8:])
    if faults.name == "backwards" and "video" in prompt.text:
        words = words[::-1]
    if faults.name == "late-nonsense":
        words[90:] = ["blah"] * len(words[90:])
    if faults.name == "mirrored" and "corner" in prompt.text:
        words = model.probe_answer(replace(prompt, text=prompt.text.replace("left", "right")), urls)
    if effort_of(body):
        words = [*["hmm"] * 100, "</think>", *words]
    if (thoughts := script.get("thoughts", 0)) and not prompt.begun:
        words = [*script.get("opening", ["<think>"]), *["hmm"] * thoughts, "</think>", *words]
    if script.get("rambles") or script.get("thinks") or body.get("ignore_eos"):
        words = ["blah"] * body["max_tokens"]
    words = words[: body.get("max_tokens")]
    shift = script.get("image_drift" if prompt.urls else "text_drift", 0)
    shift += script.get("replay_drift", 0) if prompt.tokens > 128 else 0
    shift += script.get("image_drift_at", {}).get(str(prompt.tokens), 0) * bool(prompt.urls)
    if prompt.begun and prompt.tokens >= script.get("decode_drift_from", 0):
        shift += script.get("decode_drift", 0)
    if faults.name != "coarse-hash":  # every pixel counts
        shift += sum(zlib.crc32(url.encode()) % 50 for url in urls or ()) / 10**4
    wanted = body.get("logprobs") and not script.get("no_logprobs")
    logprobs = model.logprobs(words, shift, script.get("noise", 0)) if wanted else None
    if logprobs and body.get("top_k") and faults.name != "never-samples":
        words = model.sample(logprobs, body["seed"])
    if logprobs and body.get("top_k") and faults.name == "no-top-k":
        logprobs["content"][0] |= {"token": "rare", "logprob": -9}
    if logprobs and "logprob" in script:
        for position in logprobs["content"]:
            for entry in [position, *position["top_logprobs"]]:
                entry["logprob"] = script["logprob"]
    finish = "length" if len(words) == body.get("max_tokens") else "stop"
    reply = completion(" ".join(words), len(words), prompt.tokens, finish, logprobs=logprobs)
    if script.get("thinks"):  # as a reasoning parser leaves a reply that never got to its answer
        message = reply["choices"][0]["message"]
        message["content"], message["reasoning_content"] = None, message["content"]
    if script.get("reasoning_parser") and body.get("separate_reasoning", True):
        message = reply["choices"][0]["message"]
        message["reasoning_content"], _, message["content"] = message["content"].partition(
            "</think>"
        )
    wants_ids = body.get("return_prompt_token_ids") or body.get("return_token_ids")
    if wants_ids and not prompt.urls and not script.get("no_ids"):
        reply["choices"][0]["prompt_token_ids"] = prompt.ids(effort_of(body))
        if body.get("return_token_ids"):
            reply["choices"][0]["response_token_ids"] = [model.GENERATED_ID] * len(words)
    (choice,) = reply["choices"]
    reply["choices"] = [choice | {"index": index} for index in range(body.get("n", 1))]
    reply["usage"]["completion_tokens"] *= body.get("n", 1)
    if body.get("return_cached_tokens_details") and prompt.cached:
        reply["sglext"] = {"cached_tokens_details": {"device": prompt.cached, "host": 0}}
    return reply


def events_of(choice):
    """As SGLang streams a choice: the role, the text, and then the finish reason."""
    text = choice["message"]["content"] or ""
    text = text[1:] if faults.name == "stream-drops" else text
    if script.get("holds_back") and choice.get("logprobs"):  # as for a piece of a character
        choice["logprobs"] = {"content": choice["logprobs"]["content"][1:]}
    chunks = [
        {"delta": {"role": "assistant", "content": ""}},
        {"delta": {"content": text}, "logprobs": choice.get("logprobs")},
        {"delta": {}, "finish_reason": choice["finish_reason"]},
    ]
    start = {"index": choice["index"], "finish_reason": None}
    return [{"choices": [start | chunk]} for chunk in chunks]


def streamed(reply):
    events = []
    for choice in reply["choices"]:
        events += events_of(choice)
    events.append({"choices": [], "usage": reply["usage"]})
    lines = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=f": ping\n\n{lines}data: [DONE]\n\n", content_type="text/event-stream")


async def chat(request):
    body = request.json()
    prompt = model.Prompt.of(body)
    note(event="chat", number=prompt.number, body=body, running=len(running))
    if time.monotonic() < ready_at:
        return refuse(503, "warming up")
    if "knows_only" in script and (unknown := body.keys() - set(script["knows_only"])):
        return refuse(400, f"Unrecognized request argument supplied: {min(unknown)}")
    in_graph = graph and not (prompt.urls and script.get("images_fall_back"))
    chunk = max(0, args.chunked_prefill_size or 4096) or prompt.tokens
    for start in range(0, prompt.tokens, chunk):
        fits = min(chunk, prompt.tokens - start) <= max(buckets)
        passes["prefill_cuda_graph" if in_graph and fits else "prefill_none"] += 1
    asked[repeat := body.get("cache_salt", "") + prompt.text] += 1
    replays = (
        args.enable_encoder_swa_bounded_replay and asked[repeat] > 1 and not script.get("no_replay")
    )
    new = min(prompt.tokens, args.chunked_prefill_size or 4096)
    replayed = "#replay-token: 128, " if replays else ""
    log(f"Prefill batch, #new-token: {new}, {replayed}cuda graph: {in_graph}")
    is_probe = prompt.number is None
    reply = await (
        answer_probe(body, prompt) if is_probe else answer_question(request, body, prompt)
    )
    if not isinstance(reply, dict):
        return reply
    if (
        args.speculative_algorithm
        and body.get("return_spec_tokens_details")
        and "ranks" not in script
    ):
        # The prefill gives the first token. Each verify pass gives one, and its right drafts.
        tokens = reply["usage"]["completion_tokens"]
        length = script.get("accept_images" if prompt.urls else "accept_text", 3.0)
        if verified := math.ceil((tokens - 1) / length):
            reply.setdefault("sglext", {})["spec_tokens_details"] = {
                "spec_accept_length": tokens / verified,
                "spec_num_correct_drafts": tokens - 1 - verified,
                "spec_verify_ct": verified,
                "spec_correct_drafts_histogram": model.histogram(tokens - 1 - verified, verified),
            }
    if body.get("stream"):
        return streamed(reply)
    return web.json_response(reply | script.get("odd_reply", {}))


async def abort_request(request):
    rid = request.json()["rid"]
    note(event="abort", rid=rid)
    aborts.setdefault(rid, asyncio.Event()).set()
    return web.Response()


def server_info():
    prefill = {"backend": args.cuda_graph_backend_prefill or "disabled", "bs": buckets}
    states = [{"avg_spec_accept_length": n} if n else {} for n in script.get("ranks", [None])]
    resolved = {key: value for key, value in vars(args).items() if not key.startswith("cuda_graph")}
    return resolved | {
        "version": script.get("version", __version__),
        "chunked_prefill_size": args.chunked_prefill_size or 4096,
        "cuda_graph_config": {"prefill": prefill},
        "max_total_num_tokens": gpu.at(fraction, gpu.KV_TOKENS),
        "internal_states": states,
    }


async def get(request):
    context = args.context_length or 131072
    if request.path in script.get("odd_pages", {}):
        page = script["odd_pages"][request.path]
        return web.Response(status=404) if page is None else web.json_response(page)
    match request.path if not script.get("gateway") else "":
        case "/health" | "/health_generate":
            return web.Response(status=503 if time.monotonic() < ready_at else 200)
        case "/metrics" if args.enable_metrics:
            name = "sglang:cuda_graph_passes_total"
            lines = (f'{name}{{mode="{mode}",tp_rank="0"}} {n}.0\n' for mode, n in passes.items())
            return web.Response(text="".join(lines))
        case "/v1/models":
            return web.json_response({"data": [{"id": args.model_path, "max_model_len": context}]})
        case "/model_info":
            return web.json_response({"has_image_understanding": not script.get("text_only")})
        case "/server_info":
            return web.json_response(server_info())
        case "/v1/loads":
            used = 7 if script.get("stuck") else int(time.monotonic() * 100)
            return web.json_response({"loads": [{"dp_rank": 0, "num_used_tokens": used}]})
    return web.Response("404: Not Found", 404)


async def route(request):
    """Check the API key, and pass the request to its endpoint."""
    is_open = request.path.startswith(("/health", "/metrics"))
    has_key = request.headers.get("authorization") == f"Bearer {args.api_key}"
    if args.api_key and not is_open and not has_key:
        return web.json_response({"error": "Unauthorized"}, status=401)
    match request.method, request.path:
        case "POST", "/v1/chat/completions":
            return await chat(request)
        case "POST", "/abort_request":
            return await abort_request(request)
        case "GET", _:
            return await get(request)
    return web.Response("405: Method Not Allowed", 405)


def stubborn_workers():
    """One ignores SIGTERM. Another also leaves our session and our family."""
    code = (
        "import os, signal, sys, time; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "if sys.argv[1] == 'orphan' and os.fork(): os._exit(0)\n"
        "os.setsid(); print(os.getpid(), flush=True); time.sleep(300)"
    )
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    command = [sys.executable, "-c", code]
    started = [
        subprocess.Popen([*command, kind], stdout=subprocess.PIPE) for kind in ("child", "orphan")
    ]
    return [int(worker.stdout.readline()) for worker in started]


def end_slowly(*_):
    time.sleep(script["ends_in"])
    note(event="ended")
    os._exit(0)


if "ends_in" in script:
    signal.signal(signal.SIGTERM, end_slowly)
if script.get("needs_the_hub") and os.environ.get("HF_HUB_OFFLINE"):
    die("OSError: We couldn't find the files in the cached files, and outgoing traffic is disabled")
workers = stubborn_workers() if script.get("stubborn") else []
note(event="launch", pids=[os.getpid(), *workers], argv=sys.argv, env=dict(os.environ))
native = Path(__file__).with_name("native.so")  # stands for a compiled module
note(event="build", name=BUILT_IN.get("name"), native=native.exists() and native.read_text())
if "writes" in script:
    with Path(script["writes"]).open("a") as written:
        written.write(f"launched at {time.time()}\n")
log(f"server_args={vars(args)} token={os.environ.get('HF_TOKEN')}")
if "crash_with" in script and has(script["crash_with"]) and not has(script.get("unless", ["-"])):
    die("ValueError: the real cause")
gpu.use(gpu.at(fraction, gpu.USED_MIB), args.tp_size or 1)
if has(["SGLANG_ENABLE_DSV41_ENGRAM_HOST_TABLE"]) and not script.get("ignores_host_tables"):
    layout = os.environ.get("SGLANG_DSV41_ENGRAM_HOST_TABLE_LAYOUT", "shared")
    log(f"engram host table layer 1: layout={layout}, 9 MiB resident, 0 MiB in huge pages (0%)")
log("Load weight end. elapsed=3.73 s, type=Scripted, avail mem=13.00 GB, mem usage=9.00 GB.")
if graph:
    log(f"Capture target prefill CUDA graph begin. backend=breakable, num_tokens={buckets}")
    log("Capture target prefill CUDA graph end. elapsed=1 s, mem usage=1.81 GB, avail mem=1.45 GB.")
web.serve(route, args.host, args.port)
