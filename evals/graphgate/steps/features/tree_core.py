"""Proof of which radix tree runs. SGLang falls back from Rust to Python, and only logs that."""

import re

from pydantic import BaseModel

from graphgate.steps.features.proof import Proof, Witness
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder

_LOGGED = re.compile(r"Init Unified Radix Cache\..* Tree Core: (\w+)")
_BY_CLASS = {"UnifiedTreeCore": "python", "RustUnifiedTreeCore": "rust"}


class TreeCores(BaseModel):
    """The cores that the server's ranks logged as they started."""

    tree_cores: list[str] | None = None  # None where the log is not ours to read


async def _gather(witness: Witness) -> TreeCores:
    tree = witness.server.tree
    if not tree:
        return TreeCores()
    classes = set(_LOGGED.findall("\n".join(tree.lines())))
    return TreeCores(tree_cores=sorted(_BY_CLASS.get(name, name) for name in classes))


def _judge(evidence: TreeCores, folder: VariantFolder) -> Finding:
    wanted = folder.variant.expect.tree_core
    if evidence.tree_cores == [wanted]:
        return finding("pass", "tree_core_ran", core=wanted)
    if evidence.tree_cores is None and folder.manifest.base_url:
        return finding("warn", "tree_core_log_not_ours")
    return finding("error", "other_tree_core", wanted=wanted, cores=evidence.tree_cores or [])


TREE_CORE = Proof("tree_core", TreeCores, _gather, _judge)
