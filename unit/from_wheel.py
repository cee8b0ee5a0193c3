"""graphgate as a user gets it: a wheel, and an environment that does not know this checkout."""

import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

from support import ROOT

UV = (sys.executable, "-m", "uv")


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def copy_of_the_source(folder):
    ignore = shutil.ignore_patterns(".venv", ".git", ".*_cache", "runs", "__pycache__")
    return shutil.copytree(ROOT, folder / "copy", ignore=ignore)


def build(folder):
    run(*UV, "build", "--wheel", "--out-dir", folder / "dist", copy := copy_of_the_source(folder))
    shutil.rmtree(copy)
    return next(folder.glob("dist/*.whl"))


def system_python(prefix):
    """Make an interpreter like a runner's: no virtual environment, with only pip, and managed.

    It is a copy of the tests' own, so uv has its packages cached. Gives the folder for the PATH.
    """
    stdlib = Path(sysconfig.get_path("stdlib"))
    copy = prefix / "lib" / stdlib.name
    (copy / "site-packages").mkdir(parents=True)
    for entry in stdlib.iterdir():
        if entry.name not in ("site-packages", "EXTERNALLY-MANAGED"):
            (copy / entry.name).symlink_to(entry)
    (prefix / "bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), prefix / "bin/python3")
    said = run(prefix / "bin/python3", "-c", "import sys; print(sys.prefix, sys.base_prefix)")
    assert said.split() == [str(prefix)] * 2  # or a test would install into the real one
    run(*UV, "pip", "install", "--python", prefix / "bin/python3", "pip")
    (copy / "EXTERNALLY-MANAGED").write_text("[externally-managed]\n")
    return prefix / "bin"


def install(target, venv):
    """Gives its site-packages. Our dependencies are borrowed, without their editable installs."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*UV, "pip", "install", "--no-deps", "--python", venv / "bin/python", target)
    packages = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    return packages
