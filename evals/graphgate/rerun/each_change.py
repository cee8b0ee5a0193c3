"""The steps that test every pull request: `python3 -m graphgate.rerun.each_change STEP`.

    excuse   PR code   after a run that did not pass: succeeds if it only left a part untested
    report   trusted   judges that run's folder again, as data, and sets the check on the commit

A job can end only green or red, and that of a fork has no token that could set a check. So
`report` runs in a workflow of its own, which the end of the first one starts.
"""

import json
import os
from pathlib import Path
from typing import NoReturn

from graphgate.reports import markdown, step_summary
from graphgate.rerun import folders, github, jobs, statuses, workflow_step
from graphgate.store.result import Standing

_RUNS = Path("runs")
# Not `graphgate`, which a rule may require: anyone's pull request can forge this run folder.
_CHECK = "graphgate change"


def excuse() -> int:
    """Return 0 if the run only left a part of the change untested, and 1 otherwise."""
    return int(not jobs.is_only_untested(_RUNS))


def report() -> int:
    """Judge the finished run again, and set the check on its commit."""
    run = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["workflow_run"]
    standing, reason, text = _account(has_succeeded=run["conclusion"] == "success")
    text += f"\n([logs and reports]({run['html_url']}))"
    step_summary(text)
    conclusion = statuses.CONCLUSIONS[standing]
    github.repository().set_check(run["head_sha"], _CHECK, conclusion, reason, text)
    return 0


def _account(has_succeeded: bool) -> tuple[Standing, str, str]:
    """Give the run's standing, the reason in one line, and the whole report."""
    try:
        result = folders.judge_a_copy(_RUNS / "change", _RUNS / "judged")
    except folders.UNREADABLE as error:
        reason = f"its run folder can't be read: {error}"
    else:
        if has_succeeded or result.standing in ("fail", "error"):
            return result.standing, result.reason, markdown.summary(result)
        reason = "its job did not succeed, so the run folder may be that of an earlier attempt"
    return "error", reason, f"{markdown.title('error')}\n\n**{markdown.text(reason)}**\n"


def main() -> NoReturn:
    workflow_step.run({"excuse": excuse, "report": report}, __doc__)


if __name__ == "__main__":
    main()
