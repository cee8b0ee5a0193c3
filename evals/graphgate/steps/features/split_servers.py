"""Proof that a request passes between the servers of a variant that has several."""

import asyncio

from pydantic import BaseModel

from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import logs, replies
from graphgate.steps.features.proof import (
    SETTLING_SECONDS,
    Proof,
    Witness,
    shown_by_metrics,
    wait_for_count,
)
from graphgate.steps.prompts import READ, Filler, cold
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder


class EncodedRequests(BaseModel):
    """How many requests the encoder's server logged while one image was sent."""

    encoded: int | None = None  # None where the log is not ours to read


class Transfers(BaseModel):
    """How many transfers of a KV cache the metrics counted while one prompt was sent."""

    transfers: int | None = None  # None without metrics


async def _gather_encoded(witness: Witness) -> EncodedRequests:
    encoder = witness.server.trees.get("encoder")
    if not encoder:
        return EncodedRequests()
    logged_before = len(encoder.output())
    await witness.server.client.chat(cold(Picture(WORDS[-3:-1]), READ))

    async def count_in_log() -> int:
        return logs.encoded_requests(encoder.lines(logged_before))

    return EncodedRequests(encoded=await wait_for_count(count_in_log))


def _judge_encoded(evidence: EncodedRequests, folder: VariantFolder) -> Finding:
    if evidence.encoded:
        return finding("pass", "encoder_ran")
    return finding("error", "encoder_idle")


async def _gather_transfers(witness: Witness) -> Transfers:
    client = witness.server.client
    await asyncio.sleep(SETTLING_SECONDS)
    before = await client.metrics()
    if not before:
        return Transfers()
    await client.chat(replies.of_fixed_length(cold(Filler("transfer", 40), max_tokens=2)))

    async def count_in_metrics() -> int:
        after = await client.metrics() or before
        return after.transfers - before.transfers

    return Transfers(transfers=await wait_for_count(count_in_metrics))


def _judge_transfers(evidence: Transfers, folder: VariantFolder) -> Finding:
    return shown_by_metrics("the KV transfer", evidence.transfers)


ENCODER = Proof("encoder", EncodedRequests, _gather_encoded, _judge_encoded, role="encoder")
KV_TRANSFER = Proof(
    "kv_transfer",
    Transfers,
    _gather_transfers,
    _judge_transfers,
    in_metrics="a KV transfer",
    role="decode",
)
