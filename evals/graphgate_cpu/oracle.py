"""`python -m graphgate_cpu.oracle ORDERS ANSWERS`: transformers' own account of chat requests.

Each request comes with the tokens that a server generated, and those are forced, so that every
position can be compared. Nothing here imports SGLang.
"""

import base64
import io
import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from graphgate_cpu import checkpoint
from graphgate_cpu.last_words import exit_with
from graphgate_cpu.taps import Taps

_LISTED = 8  # more than a server lists, so that a near tie for its last place does no harm


class Oracle:
    def __init__(self, model: str, taps: str | None = None) -> None:
        config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
        self._sees_images = bool(getattr(config, "vision_config", None))
        auto = transformers.AutoModelForCausalLM
        if self._sees_images:
            auto = transformers.AutoModelForImageTextToText
        self._model = auto.from_pretrained(model, dtype=torch.float32, trust_remote_code=False)
        # A checkpoint's own settings may hold penalties, which a greedy request turns off.
        self._model.generation_config = transformers.GenerationConfig()
        self._processor = transformers.AutoProcessor.from_pretrained(model, trust_remote_code=False)
        tokenizer = getattr(self._processor, "tokenizer", self._processor)
        count = self._model.get_output_embeddings().weight.shape[0]
        self._texts = tokenizer.batch_decode([[number] for number in range(count)])
        self._end = tokenizer.eos_token
        self._numbers = defaultdict(list)
        self._taps = (Taps(self._model), Path(taps)) if taps else None
        for number, text in enumerate(self._texts):
            self._numbers[text].append(number)

    def answer(self, name: str, body: dict[str, Any], said: list[str]) -> dict[str, Any]:
        try:
            inputs = self._inputs(body)
        except ValueError:  # as for an image of a shape that this processor does not take
            if body.get("may_refuse"):
                return {"steps": []}
            raise
        steps: list[tuple[str, dict[str, float]]] = []

        def force(so_far: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            for number, bias in body.get("logit_bias", {}).items():
                logits[0, int(number)] += bias
            logprobs, text = logits[0].log_softmax(-1), said[len(steps)]
            if self._taps:
                positions = range(so_far.shape[1] - 1 if steps else 0, so_far.shape[1])
                about = {"positions": list(positions), "is_image": [], "is_decode": bool(steps)}
                self._taps[0].save(self._taps[1] / name, **about)
            if text not in self._numbers:
                raise ValueError(f"the server said {text!r}, which is no token of this model")
            # Pieces of a character all read alike. A greedy server took the likeliest of them.
            chosen = max(self._numbers[text], key=lambda number: logprobs[number])
            top: dict[str, float] = {}
            for number in [chosen, *logprobs.topk(_LISTED).indices.tolist()]:
                top.setdefault(self._texts[number], round(logprobs[number].item(), 5))
            steps.append((text, top))
            return torch.full_like(logits, -torch.inf).index_fill(1, torch.tensor(chosen), 0)

        answer = {"steps": steps, "prompt_tokens": inputs["input_ids"].shape[1]}
        length = len(said)
        if self._end in said:  # a server may stop on other tokens too, but must stop on this one
            length = said.index(self._end) + 1
            answer |= {"finish_reason": "stop", "completion_tokens": length}
        if length:
            self._model.generate(**inputs, max_new_tokens=length, logits_processor=[force])
        return answer

    def _inputs(self, body: dict[str, Any]) -> Any:
        inputs: Any = self._processor.apply_chat_template(
            [self._message(message) for message in body["messages"]],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **body.get("chat_template_kwargs", {}),
        )
        for key, value in inputs.items():  # Llama 4's pixels come as bfloat16
            if torch.is_tensor(value) and value.is_floating_point():
                inputs[key] = value.float()
        return inputs

    def _message(self, message: dict[str, Any]) -> dict[str, Any]:
        content = message["content"]
        if not self._sees_images:
            return message
        given: Any = [{"type": "text", "text": content}] if isinstance(content, str) else content
        parts = []
        for part in given:
            if part["type"] == "image_url":
                data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
                part = {"type": "image", "image": Image.open(io.BytesIO(data)).convert("RGB")}
            parts.append(part)
        return message | {"content": parts}


def main() -> None:
    orders = json.loads(Path(sys.argv[1]).read_bytes())
    model = (
        str(checkpoint.local_folder(orders["model"], 1)) if orders["on_cpu"] else orders["model"]
    )
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1 if orders["is_tiny"] else len(os.sched_getaffinity(0)))
    oracle = Oracle(model, orders["taps"])
    answers = {key: oracle.answer(key, *request) for key, request in orders["requests"].items()}
    Path(sys.argv[2]).write_text(json.dumps(answers))


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        exit_with(error)
