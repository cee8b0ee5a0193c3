"""With no suite, exit 0 means "push". On checkouts of the scripted server."""

import subprocess

import pytest

from checkout import PINS, Checkout, suite
from graphgate import InputError, run, verdict
from graphgate.reports import sentences
from graphgate.store.folder import RunFolder

FILE = "python/sglang/srt/tuning.py"
TUNING = """\
import math


def used():
    a = 0
    return a


def unused():
    x = 0
    return math.sqrt(x)
"""


@pytest.fixture
def checkout(project):
    made = Checkout(project)
    start = 'from sglang.srt.tuning import used\n__version__ = "0.5.23"\nBUILT_IN = {}\nused()\n'
    made.write("python/sglang/__init__.py", start)
    made.write(FILE, TUNING)
    made.write("docs/index.md", "# SGLang\n")
    made.write(".gitignore", "*.swp\n")
    made.first = made.commit("Tuning")
    project.monkeypatch.chdir(made.path)
    return made


def at_once(project, against="main", **options):
    """The result and its words, of a run that must launch nothing."""
    result = run(against=against, out=project.out, **options)
    assert not list(project.out.rglob("server.log"))
    assert verdict.judge(RunFolder(project.out)).verdict == result.verdict
    return result, " ".join(sentences.headline(result, None))


def fall_behind(checkout):
    """Main gets a commit with a changed line, which this branch lacks."""
    checkout.write(FILE, TUNING.replace("a = 0", "a = 1"))
    checkout.commit("Main goes on")
    checkout.git("checkout", "-q", "-b", "mine", checkout.first)


HARMLESS = {
    "a comment": (FILE, TUNING.replace("a = 0", "a = 0  # none yet")),
    "a docstring": (FILE, f'"""Tuning."""\n{TUNING}'),
    "docs": ("docs/index.md", "# More\n"),
    "docs of the kernels": ("sgl-kernel/README.md", "# Kernels\n"),
    "a comment among the pins": ("python/pyproject.toml", "# Pins\n" + PINS.format("0.4.10")),
}
NOT_COMPARABLE = {
    "a CUDA source": ("sgl-kernel/add.cu", "// faster\n"),
    "a pin": ("python/pyproject.toml", PINS.format("0.4.10").replace("tqdm", "transformers==6")),
    "a kernel in the package": ("python/sglang/jit/add.cu", "// new\n"),
    "a chat template": ("docs/chat_template/tools.jinja", "{{ messages }}"),
    "data": ("python/sglang/srt/blocks.json", "{}"),
}


@pytest.mark.parametrize("is_behind", [False, True])
@pytest.mark.parametrize(("name", "text"), HARMLESS.values(), ids=HARMLESS)
def test_what_cannot_alter_an_answer_passes_at_once(project, checkout, name, text, is_behind):
    if is_behind:
        fall_behind(checkout)
    checkout.write(name, text)
    checkout.write("python/sglang/srt/.tuning.py.swp", "an editor's")
    checkout.write("notes.txt", "mine")
    result, said = at_once(project)
    assert result.exit_code == 0
    assert "there is nothing to test" in said


@pytest.mark.parametrize("is_behind", [False, True])
@pytest.mark.parametrize(("name", "text"), NOT_COMPARABLE.values(), ids=NOT_COMPARABLE)
def test_what_cannot_be_compared_has_no_verdict_at_once(project, checkout, name, text, is_behind):
    if is_behind:
        fall_behind(checkout)
    checkout.write(name, text)
    checkout.commit("Mine" if is_behind else "On main")
    result, said = at_once(project, "main" if is_behind else checkout.first)
    assert result.exit_code == 3
    assert result.untested
    assert said.startswith("Nothing failed, but")
    assert name.removeprefix("python/sglang/") in said
    assert result.change == {}


def test_a_pin_is_seen_against_a_checkout_of_its_own(project, checkout):
    """As the bot has the merge base."""
    subprocess.run(["git", "clone", "-q", checkout.path, project.path / "base"], check=True)
    checkout.write(*NOT_COMPARABLE["a pin"])
    checkout.commit("A pin")
    assert "python/pyproject.toml" in at_once(project, str(project.path / "base"))[1]


@pytest.mark.parametrize("is_behind", [False, True])
def test_no_change_at_all_has_no_verdict(project, checkout, is_behind):
    if is_behind:
        fall_behind(checkout)
    result, said = at_once(project)
    assert result.exit_code == 3
    assert said.startswith("Nothing failed, but nothing was tested")


def test_a_shallow_clone_is_told_to_fetch_its_history(project, checkout):
    fall_behind(checkout)
    clone = project.path / "shallow"
    shallow = ["git", "clone", "-q", "--depth=1", "--no-single-branch"]
    subprocess.run([*shallow, checkout.path.as_uri(), clone], check=True)
    with pytest.raises(InputError, match=r"(?s)no merge base with origin/main.*--unshallow"):
        run(against="origin/main", repo=clone, out=project.out)


def test_an_import_that_is_gone_but_still_used_fails_at_once(project, checkout):
    checkout.write(FILE, TUNING.replace("import math\n", "\n"))
    result, said = at_once(project)
    assert result.exit_code == 1
    assert said.startswith("srt/tuning.py:11 uses `math`")
    assert "srt/tuning.py:11" in (project.out / "junit.xml").read_text()


def test_a_build_that_raises_on_import_is_refused_with_that_line(project, checkout):
    checkout.write(FILE, TUNING.replace("a = 0", "a = {}['key']"))
    with pytest.raises(InputError, match=r"(?s)KeyError.*srt/tuning.py:5"):
        run(suite(project), against="main", out=project.out)


def test_a_bad_option_is_refused_though_no_twin_would_read_it(project, checkout):
    checkout.write(*HARMLESS["docs"])
    with pytest.raises(InputError, match="no probe `txet`"):
        run(against="main", out=project.out, overrides=["probes=[txet]"])


def test_a_run_that_launched_nothing_can_be_resumed_and_shown_in_the_history(project, checkout):
    at_once(project)
    checkout.write(*HARMLESS["docs"])
    assert at_once(project, resume=True)[0].verdict == "pass"
    assert project.cli("history", project.out, "--out", project.path / "site").returncode == 0
