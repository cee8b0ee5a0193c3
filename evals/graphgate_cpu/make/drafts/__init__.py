"""Writes a twin's draft models, whose drafts it accepts now and then.

Each passes on a guess at the twin's next hidden state, and adds noise from a random layer of its
own. So a fault in a draft changes which tokens are accepted. The twin itself is left as it is.
"""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from graphgate.twins import drafts, families
from graphgate.twins.twin import Twin
from graphgate_cpu import checkpoint
from graphgate_cpu.make.drafts import dflash, eagle, imitation, mtp
from graphgate_cpu.make.drafts.parts import Draft


def write(folder: Path, twin: Twin) -> None:
    """Write each draft in a folder of its own."""
    torch.set_num_threads(1)  # or the sums, and so the weights, would depend on the machine
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    guess = imitation.of(twin.dequantised_folder)
    _save(folder / drafts.EAGLE, eagle.first(guess))
    _save(folder / drafts.EAGLE3, eagle.third(guess))
    _save(folder / drafts.DFLASH, dflash.draft(guess))
    if drafts.has_mtp(families.of(checkpoint.config(twin.folder)["model_type"])):
        _save(folder / drafts.MTP, mtp.draft(guess, twin.dequantised_folder))


def _save(folder: Path, draft: Draft) -> None:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(draft.config, indent=1))
    weights = {name: weight.contiguous() for name, weight in draft.weights.items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
