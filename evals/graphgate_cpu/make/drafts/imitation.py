"""Fits the linear guess at a twin's next hidden state that all of its drafts are built around."""

from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from torch import Tensor

from graphgate_cpu.make import random_model

_SAMPLES = (64, 64)  # prompts of random tokens, and the length of each
_RIDGE = 0.01


@dataclass(frozen=True)
class Guess:
    """A twin's last hidden state at a token is about `of_token @ token + of_state @ before`.

    `token` is the embedding, and `before` is that hidden state at the token before.
    """

    of_token: Tensor
    of_state: Tensor
    embedding: Tensor  # these two are the twin's own
    head: Tensor
    layers: int
    positions: int  # the most that the twin takes

    @property
    def of_normed_token(self) -> Tensor:
        """Return `of_token` for an embedding that has gone through a norm."""
        return self.of_token * self.embedding.square().mean().sqrt()


def of(folder: Path) -> Guess:
    """Run the twin in a folder on random prompts, and fit a guess to what it does."""
    config = transformers.AutoConfig.from_pretrained(folder)
    model = random_model.auto_class(config).from_pretrained(folder, dtype=torch.float32)
    embedding = model.get_input_embeddings().weight.data
    tokens = torch.randint(len(embedding), _SAMPLES)
    states = model.get_decoder()(input_ids=tokens, use_cache=False).last_hidden_state
    inputs = torch.cat([embedding[tokens[:, 1:]], states[:, :-1]], -1)
    of_token, of_state = fitted(inputs.flatten(0, 1), states[:, 1:].flatten(0, 1)).chunk(2, -1)
    text = config.get_text_config()
    head = model.get_output_embeddings().weight.data
    positions = text.max_position_embeddings
    return Guess(of_token, of_state, embedding, head, text.num_hidden_layers, positions)


def fitted(inputs: Tensor, outputs: Tensor) -> Tensor:
    """Return the matrix that takes each row of the inputs closest to that row of the outputs."""
    products = inputs.T @ inputs
    products += _RIDGE * products.diag().diag()
    matrix: Tensor = torch.linalg.solve(products, inputs.T @ outputs).T
    return matrix
