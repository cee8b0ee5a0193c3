"""A build is what git says it is, with no compiled file or version of another."""

import os
import shutil
import subprocess
import sys

import pytest

from checkout import PINS, Checkout
from graphgate.common.git import Repository
from graphgate.engine import builds, releases, sources
from graphgate.engine.installed import Installed
from graphgate.errors import InputError
from support import SCRIPTED

KERNEL_OF = {"0.5.23": "0.4.10", "1.0.1": "0.4.12"}


@pytest.fixture
def checkout(project):
    made = Checkout(project)
    made.write(".gitignore", "*.swp\n*.so\n_version.py\n")
    made.commit("Ignore what is built")
    return made


@pytest.fixture
def clone(checkout):
    """It has no version in its files, and has Rust sources."""
    checkout.write("python/sglang/__init__.py", "")
    checkout.write("rust/tree.rs", "// a radix tree\n")
    move_to(checkout, "1.0.1")
    return checkout


def move_to(checkout, release):
    checkout.write("python/pyproject.toml", PINS.format(KERNEL_OF[release]))
    return checkout.commit(release)


def both_sides(checkout):
    repository = Repository(checkout.path)
    return builds.default(repository), builds.resolve("main", repository)


def install_a_wheel(project, version):
    package = shutil.copytree(SCRIPTED / "sglang", project.path / "site/sglang")
    (package / "_version.py").write_text(f"__version__ = '{version}'\n")
    (package / "native.so").write_text(version)
    project.monkeypatch.syspath_prepend(package.parent)
    project.monkeypatch.delitem(sys.modules, "sglang", raising=False)


def has_native(build):
    return (build.package / "native.so").exists()


def test_an_ignored_file_is_no_part_of_a_build(checkout):
    checkout.write("python/sglang/srt/.server_args.py.swp", "unsaved")
    ours, main = both_sides(checkout)
    assert ours.record.code == main.record.code


def test_a_new_file_and_a_deleted_one_are(checkout):
    checkout.write("python/sglang/new.py", "")
    (checkout.package / "launch_server.py").unlink()
    ours, _ = both_sides(checkout)
    assert (ours.package / "new.py").exists()
    assert not (ours.package / "launch_server.py").exists()


def test_a_submodule_is_on_both_sides_and_differs_only_when_it_was_changed(project, checkout):
    library = Checkout(project, "library")
    allowed = ("-c", "protocol.file.allow=always")
    checkout.git(*allowed, "submodule", "add", "-q", library.path, "python/sglang/vendored")
    checkout.commit("Add a submodule")
    ours, main = both_sides(checkout)
    assert (main.package / "vendored/sgl-kernel/add.cu").exists()
    assert ours.record.code == main.record.code

    checkout.write("python/sglang/vendored/sgl-kernel/add.cu", "// edited\n")
    ours, main = both_sides(checkout)
    assert ours.record.code != main.record.code


@pytest.mark.parametrize("target", ["../launch_server.py", "../../../sgl-kernel/add.cu"])
def test_a_relative_link_to_a_file_is_kept_on_both_sides(checkout, target):
    link = checkout.package / "srt/linked.py"
    link.symlink_to(target)
    checkout.commit("Add a link")
    for build in both_sides(checkout):
        assert (build.package / "srt/linked.py").read_bytes() == link.read_bytes()


def test_a_save_during_the_copy_that_is_undone_does_not_stay_in_the_cache(checkout, monkeypatch):
    file = checkout.package / "__init__.py"
    original = file.read_text()
    copy = sources.copy

    def copy_while_the_user_saves(*arguments):
        monkeypatch.setattr(sources, "copy", copy)
        file.write_text("half an edit")
        copy(*arguments)
        file.write_text(original)

    monkeypatch.setattr(sources, "copy", copy_while_the_user_saves)
    ours, _ = both_sides(checkout)
    assert (ours.package / "__init__.py").read_text() == original


@pytest.mark.parametrize("build", ["main", "./sglang-checkout"])
def test_a_full_cache_disk_is_named(project, checkout, build):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs the right to make a mount namespace")
    checkout.write("python/sglang/large.py", "#" * 300_000)
    checkout.commit("Outgrow the disk")
    (project.path / "cache").mkdir()
    on_a_small_disk = 'mount -t tmpfs -o size=128k none cache && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", on_a_small_disk, "sh", sys.executable, "-m"]
    command += ["graphgate", "run", "cpu-demo", "--engine", build, "--repo", checkout.path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "no space left for the cache" in done.stderr
    assert done.returncode == 3


def test_a_failure_of_git_names_its_subcommand(checkout):
    with pytest.raises(InputError, match="git read-tree failed"):
        Repository(checkout.path).read("-c", "core.splitIndex=false", "read-tree", "nothing")


@pytest.mark.parametrize(
    ("claim", "kernel", "release"),
    [
        ("0.0.0.dev0", "==0.4.12", "1.0.1"),
        ("0.0.0.dev0", "==0.4.11", "0.5.23"),
        ("0.0.0.dev0", "==0.5.0", "0.0.0.dev0"),
        ("0.0.0.dev0", "", "0.0.0.dev0"),
        ("0.5.23-900-gabcdef0", "==0.4.12", "1.0.1"),
        ("0.5.23-900-gabcdef0", "==0.5.0", "0.0.0.dev0"),
        ("0.5.24.dev3+gabcdef0", "==0.4.12", "1.0.1"),
        ("1.0.2.dev5+gabcdef0", "==0.4.13", "1.0.1"),
        ("1.2.0-3-gabcdef0", "==0.5.0", "1.2.0"),
    ],
)
def test_the_release_that_a_checkout_is_taken_for(claim, kernel, release):
    assert releases.started_from(releases.of_checkout(claim, kernel)) == release


@pytest.mark.parametrize("tag", [None, "v0.5.23", "gateway-v9.0.0", "v1.0.1"])
def test_a_clone_states_its_own_release_whatever_is_installed(project, clone, tag):
    install_a_wheel(project, "0.5.23")
    if tag:
        clone.git("tag", tag)
    for build in both_sides(clone):
        assert Installed(build.package).version == "1.0.1+checkout"


@pytest.mark.parametrize(
    ("installed", "tag", "edit", "is_linked"),
    [
        ("0.5.23", "v1.0.1", "python/sglang/new.py", False),
        ("1.0.1", None, "python/sglang/new.py", False),  # its Rust may be any commit's
        ("1.0.1", "v1.0.1", "rust/tree.rs", False),
        ("1.0.1", "v1.0.1", "python/sglang/new.py", True),
    ],
)
def test_a_clone_gets_only_a_wheels_modules_that_were_built_from_its_sources(
    project, clone, installed, tag, edit, is_linked
):
    install_a_wheel(project, installed)
    if tag:
        clone.git("tag", tag)
    clone.write(edit, "# an edit\n")
    clone.commit("An edit")
    assert [has_native(build) for build in both_sides(clone)] == [is_linked] * 2


@pytest.mark.parametrize("version", ["0.0.0.dev0", "1.0.2.dev5"])
def test_an_editable_install_keeps_its_modules_and_lends_none_to_another_release(clone, version):
    old = move_to(clone, "0.5.23")
    move_to(clone, "1.0.1")
    clone.write("python/sglang/_version.py", f"__version__ = '{version}'\n")
    clone.write("python/sglang/native.so", "its own")
    assert [has_native(build) for build in both_sides(clone)] == [True, True]
    assert not has_native(builds.resolve(old, Repository(clone.path)))


def test_modules_that_were_built_before_a_pull_of_another_release_are_left_out(clone):
    clone.write("python/sglang/_version.py", "__version__ = '0.5.24.dev3'\n")
    clone.write("python/sglang/native.so", "of 0.5.23")
    assert [has_native(build) for build in both_sides(clone)] == [False, False]


def test_modules_that_are_older_than_their_sources_are_left_out(clone):
    clone.write("python/sglang/native.so", "built long ago")
    os.utime(clone.package / "native.so", (0, 0))
    assert [has_native(build) for build in both_sides(clone)] == [False, False]
