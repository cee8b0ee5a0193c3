import pytest

from graphgate.common import secrets
from support import SERVER, scripted


def test_secrets_reach_the_server_and_nothing_that_is_stored_or_printed(project, monkeypatch):
    values = [
        "s3cret key'1",
        "hf_inherited_token",
        "wandb-key-value",
        "url-password",
        "in-command",
        "in-json",
    ]
    monkeypatch.setenv("HF_TOKEN", values[1])
    variant = scripted(
        {"api-key": values[0], "mm-process-config": {"s3": {"password": values[5]}}},
        texts={"0": f"I saw {values[1]}"},
    )
    variant["env"] = {"WANDB_API_KEY": values[2], "MIRROR": f"http://me:{values[3]}@localhost/x"}
    project.suite({"base": variant}, server={"command": [*SERVER, "--admin-api-key", values[4]]})
    runs = [
        project.cli("run", project.file, "--out", project.out),
        project.cli("plan", project.file),
    ]
    assert [done.returncode for done in runs] == [0, 0]
    launch = project.events("launch")[0]
    assert all(value in " ".join([*launch["argv"], *launch["env"].values()]) for value in values)
    everything = "".join(done.stdout + done.stderr for done in runs)
    everything += "".join(f.read_text() for f in project.out.rglob("*") if f.is_file())
    assert [value for value in ["s3cret", *values] if value in everything] == []
    assert "token=***" in (project.out / "variants/base/server.log").read_text()


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize(
    "export",
    [
        "ALL,HF_TOKEN=hunter2-x",
        ["ALL", "HF_TOKEN=hunter2-x"],
        "HF_TOKEN='hunter2-x y',A=b",
        "A=b,HF_TOKEN=hunter2-x,C=d",
    ],
)
def test_a_plan_hides_the_secrets_in_a_jobs_script(project, export, options):
    project.suite(slurm={"export": export})
    said = project.cli("plan", project.file, *options).stdout
    assert "#SBATCH --export=" in said
    assert "hunter2" not in said


def test_a_switch_is_no_secret():
    assert secrets.hide_in({"FP8_PER_TOKEN": "1", "KEY": "x"}) == {
        "FP8_PER_TOKEN": "1",
        "KEY": "***",
    }


@pytest.mark.slow
def test_a_secret_in_the_base_url_is_hidden(project):
    project.suite()
    with project.serving() as (url, _):
        url = url.replace("//", "//me:pass-word@") + "/v1?api_key=query-key"
        assert project.run(base_url=url).verdict == "pass"
    stored = (project.out / "run.json").read_text()
    assert "pass-word" not in stored
    assert "query-key" not in stored


@pytest.mark.parametrize("name", ["max-total-tokens", "tokenizer-path", "ssl-keyfile", "eos_token"])
def test_ordinary_settings_are_not_taken_for_secrets(name):
    assert secrets.hide_in({name: "12345678"}) == {name: "12345678"}


@pytest.mark.parametrize(
    "keys",
    [
        {"model": "https://me:hunter2-x@models.example/m"},
        {"server": {"expect": {"settings": {"api-key": "hunter2-x"}}}},
        {"preset": {"chat_template_kwargs": {"api_key": "hunter2-x"}}},
        {"server": {"args": {"header": "Authorization: Bearer hunter2-x"}}},
        {"server": {"args": {"header": ["Accept: text", "X-Api-Key: hunter2-x"]}}},
        {"server": {"command": [*SERVER, "--header=Cookie: hunter2-x"]}},
        {"server": {"args": {"api-keys": ["first-key", "hunter2-x"]}}},
        {"server": {"command": [*SERVER, "--api-keys", "first-key", "hunter2-x"]}},
    ],
)
@pytest.mark.slow
def test_secrets_are_hidden_wherever_a_suite_has_them(project, keys):
    project.suite(probes=["text"], evals={"gsm8k": project.math()}, **keys)
    done = project.cli("run", project.file, "--out", project.out)
    stored = "".join(file.read_text() for file in project.out.rglob("*") if file.is_file())
    assert project.events("chat")
    assert "hunter2" not in done.stdout + done.stderr + stored


@pytest.mark.slow
def test_a_secret_setting_is_still_compared(project):
    def variant(key):
        return scripted({"api-key": "the-key"}) | {"expect": {"settings": {"api-key": key}}}

    project.suite({"same": variant("the-key"), "other": variant("another-key")})
    assert [own.verdict for own in project.run().variants.values()] == ["pass", "error"]
