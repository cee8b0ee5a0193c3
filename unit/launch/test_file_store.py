"""Each launch with a file store gets an empty folder of its own, which is then removed."""

import asyncio
from pathlib import Path

import pytest

from graphgate.engine import tiers
from graphgate.launch import process

VARIABLE = "SGLANG_HICACHE_FILE_BACKEND_STORAGE_DIR"
STORE = ["--hicache-storage-backend", "file"]


def folder_of_a_launch(env):
    command = ["sh", "-c", f'touch "${VARIABLE}/page" && echo "${VARIABLE}"', *STORE]
    (folder,) = asyncio.run(process.run_to_end(command, env)).lines
    return Path(folder)


def test_a_store_is_never_shared_and_is_removed():
    first = folder_of_a_launch({})
    assert first != folder_of_a_launch({})
    assert not first.exists()


def test_a_folder_that_the_user_names_is_used_and_kept(tmp_path):
    folder_of_a_launch({VARIABLE: str(tmp_path)})
    assert (tmp_path / "page").exists()


@pytest.mark.parametrize("words", [[], [*STORE, "--file-storage-path", "mine"]])
def test_no_folder_is_made_without_need(words):
    assert tiers.folders_needed_by(["serve", *words]) == []
