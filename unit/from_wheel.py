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


def install(target, venv):
    """Gives its site-packages. Our dependencies are borrowed, without their editable installs."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*UV, "pip", "install", "--no-deps", "--python", venv / "bin/python", target)
    packages = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    return packages
