from pathlib import Path

from graphgate_cpu import checkpoint


def test_two_servers_may_make_the_same_model_at_once(tmp_path, monkeypatch):
    rename = Path.rename

    def write(folder):
        folder.mkdir()
        (folder / "config.json").write_text("{}")

    def just_too_late(draft, target):
        write(target)
        return rename(draft, target)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(Path, "rename", just_too_late)
    assert checkpoint.config(checkpoint._cached("model", write)) == {}
