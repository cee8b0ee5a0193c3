"""Writes the shell script with which a user sends a scene again, with its timing."""

import shlex

from graphgate.common import files
from graphgate.steps.probes import records
from graphgate.steps.probes.scene import Scene
from graphgate.store.variant_folder import VariantFolder

_TO_ITS_FOLDER = 'cd "$(dirname "$0")/.." || exit'
_JSON = 'JSON="Content-Type: application/json"'
_START = (
    "# Sends these requests to the server at $URL. Those that end in & go at once.",
    _TO_ITS_FOLDER,
    'send() { curl -s "$URL/v1/chat/completions" -H "$JSON" "$@"; echo; }',
    _JSON,
)


def store_script(scene: Scene, variant: VariantFolder) -> None:
    """Store a script that sends the stored requests as they went: at once, late, or cut short."""
    lines = list(_START)
    for wave in scene.waves():
        if len(wave) == 1:
            lines.append(_command(scene, wave[0]))
            continue
        for index in wave:
            lines.append(f"(sleep {scene.asks[index].delay}; {_command(scene, index)}) &")
        lines.append("wait")
    files.write_atomic(variant.path / records.script_file(scene.key), "\n".join(lines) + "\n")


def store_script_to(paths: dict[str, str], scene: Scene, variant: VariantFolder) -> None:
    """Store a script that sends a scene's stored requests in turn, each to its own path.

    `paths` has them in order, by the words that are printed before each reply.
    """
    lines = ["# Sends these requests to the server at $URL.", _TO_ITS_FOLDER, _JSON]
    for index, (case, path) in enumerate(paths.items()):
        file = shlex.quote(records.request_file(scene.key, index))
        lines.append(f'echo {shlex.quote(case)}; curl -s "$URL{path}" -H "$JSON" -d @{file}; echo')
    files.write_atomic(variant.path / records.script_file(scene.key), "\n".join(lines) + "\n")


def _command(scene: Scene, index: int) -> str:
    command = f"send -d {shlex.quote('@' + records.request_file(scene.key, index))}"
    gives_up = scene.asks[index].gives_up
    if gives_up:
        command += f" --max-time {gives_up}"
    return command
