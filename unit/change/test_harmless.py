"""Which changed lines only log, raise or count metrics, and so hold no pass back."""

import textwrap
from collections import defaultdict

import pytest

from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.verdict.changed_lines import LinesRun


def holding_back(tmp_path, before, after):
    """Each is the body of a function. Gives the text of the changed lines that are not harmless."""
    texts = []
    for side, body in (("old", before), ("new", after)):
        texts.append("def f(self, x):\n" + textwrap.indent(f"x += 1\n{body}\nreturn x\n", "    "))
        (tmp_path / side).mkdir()
        (tmp_path / side / "m.py").write_text(texts[-1])
    change = compare.changed_lines(Difference.between(tmp_path / "old", tmp_path / "new"))
    assert change.files
    left = LinesRun(change, defaultdict(set), [], True, False).untested().get("m.py", [])
    return [texts[1].splitlines()[line - 1].strip() for line in left]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'logger.warning(f"{len(x)} rows, {x.size(0)}")'),
        ("", 'self.logger.info(\n    "%s",\n    x.shape,\n)'),
        ("", 'log_info_on_rank0(logger, "x")'),
        ("", 'if x is None:\n    raise ValueError(f"no {self.name}")'),
        ("", "if x.any():\n    logger.debug('a')\nelif x:\n    pass\nelse:\n    raise KeyError(x)"),
        ("", "assert x.dim() == 2, 'rows'"),
        ("", "if self.enable_metrics:\n    self.metrics_collector.increment_retracted(len(x))"),
        ("", "self.counter.labels(**self.labels).inc(1)"),
        ("", "self.stats.num_paused = len(x)"),
        ("", "if x:\n    message = f'{x}'\n    logger.error(message)"),
        ("if x:\n    x = 2", "if x:\n    x = 2\nelse:\n    raise ValueError()"),
        ("if x:\n    raise ValueError('a')", "if x:\n    raise ValueError('b')"),
        ("logger.info('gone')", ""),
        ("assert x in (1, 2), 'a'", "assert x in (1, 2), 'b'"),
        ("if x:\n    logger.info('a')", "if not x:\n    logger.info('a')"),
        ("", "logger.info(sum(len(one.ids) for one in self.requests))"),
    ],
)
def test_these_hold_nothing_back(tmp_path, before, after):
    assert holding_back(tmp_path, before, after) == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "x.log_()", "x.log_()"),
        ("", "logger.info(self.queue.pop())", "logger.info(self.queue.pop())"),
        ("", "logger.info(x := 2)", "logger.info(x := 2)"),
        ("", "x = 2; logger.info('x')", "x = 2; logger.info('x')"),
        ("", "assert self.advance()", "assert self.advance()"),
        ("", "if self.advance():\n    logger.info('x')", "if self.advance():"),
        ("", "if x:\n    logger.info('x')\nelse:\n    return 0", "if x:"),
        ("", "x = str(x)\nlogger.info(x)", "x = str(x)"),
        ("", "y = x\ny += 1\nlogger.info(y)", "y = x"),
        ("", "self.y = 1\nlogger.info(self.y)", "self.y = 1"),
        ("x *= 2", "logger.info('x')", "logger.info('x')"),
        ("x *= 2", "pass", "pass"),
        ("if x:\n    raise ValueError()", "if x:\n    logger.warning('x')", "logger.warning('x')"),
        ("assert x", "", "return x"),
        ("assert x == 8, 'a'", "assert x in (8, 4), 'a'", "assert x in (8, 4), 'a'"),
        ("if x != 1:\n    raise ValueError()", "if False:\n    raise ValueError()", "if False:"),
        ("raise ValueError()", "if x:\n    raise ValueError()", "if x:"),
        (
            "if x:\n    pass\nelse:\n    raise ValueError()",
            "if x:\n    pass\nelif x == 2:\n    pass\nelse:\n    raise ValueError()",
            "elif x == 2:",
        ),
        ("", "logger.debug([n for n, _ in x])", "logger.debug([n for n, _ in x])"),
        ("", "n = sum(x)\nlogger.debug(n)", "n = sum(x)"),
        ("", "print(*x)", "print(*x)"),
        (
            "try:\n    f(self, x)\nexcept KeyError:\n    x = 3",
            "try:\n    f(self, x)\nexcept KeyError:\n    x = 3\nraise KeyError",
            "raise KeyError",
        ),
        (
            "try:\n    x = 2\nexcept ValueError:\n    x = 3",
            "try:\n    raise ValueError()\n    x = 2\nexcept ValueError:\n    x = 3",
            "raise ValueError()",
        ),
    ],
)
def test_these_could_alter_an_answer(tmp_path, before, after, expected):
    assert expected in holding_back(tmp_path, before, after)


def test_a_log_line_beside_a_deletion_does_not_hide_it(tmp_path):
    before = "x *= 2\nx -= 1"
    assert holding_back(tmp_path, before, "logger.info('x')\nx -= 1") == ["logger.info('x')"]
