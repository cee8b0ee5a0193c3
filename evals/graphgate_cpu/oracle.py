"""`python -m graphgate_cpu.oracle ORDERS ANSWERS`: transformers' own account of chat requests.

Each request comes with the tokens that a server generated, and those are forced, so that every
position can be compared. Nothing here imports SGLang.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
import transformers

from graphgate.twins import schemes
from graphgate_cpu import checkpoint, peft_files
from graphgate_cpu.generation_settings import adjusted
from graphgate_cpu.last_words import exit_with
from graphgate_cpu.oracle_prompt import inputs_of
from graphgate_cpu.taps import Taps

_LISTED = 8  # more than a server lists, so that a near tie for its last place does no harm


class Oracle:
    """A model as transformers runs it, in float32. With `taps`, it saves its modules' outputs."""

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
        self._ids_of: dict[str, list[int]] = defaultdict(list)
        for token_id, text in enumerate(self._texts):
            self._ids_of[text].append(token_id)
        self._taps = Taps(self._model) if taps else None
        self._taps_folder = Path(taps or "")

    def answer(self, name: str, body: dict[str, Any], said: list[str]) -> dict[str, Any]:
        """Return the likeliest tokens at each step of a request, if it goes as the server said."""
        try:
            inputs = inputs_of(self._processor, body, sees_images=self._sees_images)
        # As for an image of a shape that this processor does not take, or for an earlier reply
        # that has the token which stands for an image.
        except (ValueError, StopIteration):
            if body.get("may_refuse"):
                return {"steps": []}
            raise
        steps: list[tuple[str, dict[str, float]]] = []

        def force(so_far: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            """Note this step's log-probabilities, and leave only the server's token possible."""
            written = so_far[0, inputs["input_ids"].shape[1] :]
            logits[0] = adjusted(logits[0], body, written, self._ids_of[self._end])
            self._save_taps(name, so_far.shape[1], is_decode=bool(steps))
            candidates = logits[0]
            if "listed" in body:
                candidates = self._only(body["listed"][len(steps)], candidates)
            logprobs = candidates.log_softmax(-1)
            text = said[len(steps)]
            chosen = self._id_of(text, logprobs)
            top: dict[str, float] = {}
            for token_id in [chosen, *logprobs.topk(_LISTED).indices.tolist()]:
                if token_id == chosen or logprobs[token_id].isfinite():
                    top.setdefault(self._texts[token_id], round(logprobs[token_id].item(), 5))
            steps.append((text, top))
            return torch.full_like(logits, -torch.inf).index_fill(1, torch.tensor(chosen), 0)

        answer = {"steps": steps, "prompt_tokens": inputs["input_ids"].shape[1]}
        length = len(said)
        # A server may stop on other tokens too, but must stop on this one.
        if self._end in said and not body.get("ignore_eos"):
            length = said.index(self._end) + 1
            answer |= {"finish_reason": "stop", "completion_tokens": length}
        if length:
            with peft_files.merged(self._model, body.get("adapter", {}).get("folder")):
                self._model.generate(**inputs, max_new_tokens=length, logits_processor=[force])
        return answer

    def _save_taps(self, name: str, length: int, *, is_decode: bool) -> None:
        """Save the last pass, which ran over a whole prompt or over the last of `length` tokens."""
        if not self._taps:
            return
        first = length - 1 if is_decode else 0
        positions = list(range(first, length))
        folder = self._taps_folder / name
        self._taps.save(folder, positions=positions, is_image=[], is_decode=is_decode)

    def _only(self, texts: list[str], logits: torch.Tensor) -> torch.Tensor:
        """Return the logits with all but these tokens ruled out, as a grammar may have."""
        ids = [self._id_of(text, logits) for text in texts]
        kept = torch.full_like(logits, -torch.inf)
        kept[ids] = logits[ids]
        return kept

    def _id_of(self, text: str, logprobs: torch.Tensor) -> int:
        """Return the token that a server meant by a text."""
        if text not in self._ids_of:
            raise ValueError(f"the server said {text!r}, which is no token of this model")
        # Pieces of a character all read alike. A greedy server took the likeliest of them.
        return max(self._ids_of[text], key=lambda token_id: logprobs[token_id].item())


def main() -> None:
    """Answer the requests in the file of orders, and write the file of answers."""
    orders = json.loads(Path(sys.argv[1]).read_bytes())
    model = orders["model"]
    if orders["on_cpu"]:
        model = str(schemes.dequantised(checkpoint.local_folder(model, 1)))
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
