"""A run with no suite, as it was stored before such runs had a `scope`."""

import json

from graphgate.reports import write_reports
from made_runs import make, probe

CHANGE = (
    '{"files":{"m.py":{"hunks":[{"3":[3]}],"imports":[],"diff":[["+",3,"x = 1"]]}},'
    '"unchecked":{},"broken":{},"why_unknown":null}'
)
ITS_HASH = "950d36466fd13616"


def test_it_opens_and_still_names_the_variant_that_was_left_out(tmp_path):
    folder = make(tmp_path, {"base": probe("text")}, other_build={"base": probe("text")})
    stored = json.loads((tmp_path / "run.json").read_text())
    del stored["scope"]
    twin = {"folder": "parts/1", "suite": "s", "model": "m", "variants": ["base", "bcg"], "why": ""}
    stored["chosen"] = [twin | {"left_out": {"bcg": "It crashed"}}]
    stored |= {"change": ITS_HASH, "only_the_change": True}
    (tmp_path / "run.json").write_text(json.dumps(stored))
    (tmp_path / "change.json").write_text(CHANGE)
    result = write_reports(folder)
    assert result.change["m.py"].changed == 1
    assert result.untested
    assert "Not run: bcg of m. It crashed" in (tmp_path / "summary.md").read_text()
