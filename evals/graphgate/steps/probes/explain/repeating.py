"""Which stored files a user sends, to repeat a finding."""

from dataclasses import dataclass

from pydantic import BaseModel

from graphgate.steps.probes import records
from graphgate.steps.probes.judge.evidence import VariantEvidence
from graphgate.store.result import ProbeRequest
from graphgate.store.variant_folder import VariantFolder


class Shrunk(BaseModel):
    """The smallest form of a scene that still went wrong."""

    scene: str  # the key of the one that it was made from
    key: str
    requests: list[str]  # in words, without the copies
    files: int


class ShrunkState(BaseModel):
    shrunk: Shrunk | None = None


@dataclass(frozen=True)
class Repeat:
    """How to repeat a finding. The paths are within the run folder."""

    requests: list[str]
    script: str | None  # it sends them with their timing, where that matters
    shrunk_to: list[str] | None = None  # the requests in words, if they were shrunk


def how_to_repeat(
    variant: VariantEvidence, shown_by: ProbeRequest, is_beside_a_side: bool
) -> Repeat:
    """Return the fewest stored requests that are known to show a finding."""
    folder = variant.folder
    shrunk = folder.read(ShrunkState).shrunk
    if shrunk and shrunk.scene == shown_by.scene:
        requests = _files(folder, shrunk.key, list(range(shrunk.files)))
        return Repeat(requests, _script(folder, shrunk.key), shrunk.requests)
    if is_beside_a_side and shown_by.index is not None:  # that request differs all by itself
        return Repeat(_files(folder, shown_by.scene, [shown_by.index]), None)
    replies = variant.replies
    if shown_by.scene not in variant.state.probe_scenes:  # as that of a crash is not
        replies = records.replies(folder)
    indices = set()
    for reply in replies:
        if reply.scene == shown_by.scene:
            indices.add(reply.index)
    return Repeat(_files(folder, shown_by.scene, sorted(indices)), _script(folder, shown_by.scene))


def _files(folder: VariantFolder, scene: str, indices: list[int]) -> list[str]:
    return [f"variants/{folder.name}/{records.request_file(scene, index)}" for index in indices]


def _script(folder: VariantFolder, scene: str) -> str | None:
    if not (folder.path / records.script_file(scene)).exists():
        return None
    return f"variants/{folder.name}/{records.script_file(scene)}"
