"""Proof that encoder replay runs: the server logs the tokens that it replays on a cache hit."""

from pydantic import BaseModel

from graphgate.engine import logs
from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.steps.features.proof import Proof, Witness, wait_for_count
from graphgate.steps.prompts import Filler, cold
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder


class ReplayedTokens(BaseModel):
    """How many tokens the server replayed when one prompt was sent twice."""

    replayed_tokens: int | None = None  # None where the log is not ours to read


async def _gather(witness: Witness) -> ReplayedTokens:
    server = witness.server
    tree = server.tree
    if not tree:
        return ReplayedTokens()
    logged_before = len(tree.output())
    body = cold(Filler("replay", 8 * REPLAY_WINDOW), rank=server.info.pinned_ranks[0])
    await server.client.chat(body)
    await server.client.chat(body)

    async def count_in_log() -> int:
        return logs.replayed_tokens(tree.lines(logged_before))

    return ReplayedTokens(replayed_tokens=await wait_for_count(count_in_log))


def _judge(evidence: ReplayedTokens, folder: VariantFolder) -> Finding:
    if evidence.replayed_tokens is None:
        return finding("warn", "replay_log_not_ours")
    if evidence.replayed_tokens == 0:
        return finding("error", "nothing_replayed")
    return finding("pass", "tokens_replayed", count=evidence.replayed_tokens)


REPLAYED_TOKENS = Proof("replayed_tokens", ReplayedTokens, _gather, _judge)
