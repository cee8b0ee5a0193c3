"""Plays a workflow's own steps, read from its YAML, as GitHub Actions would."""

import fnmatch
import json
import os
import re
import shutil
import subprocess

import yaml


class Context(dict):
    """A missing property is the empty string, as in a workflow's expressions."""

    def __getattr__(self, name):
        value = self.get(name, "")
        return Context(value) if isinstance(value, dict) else value


def evaluate(expression, context):
    code = expression.strip().removeprefix("${{").removesuffix("}}").replace("\n", " ")
    code = re.sub(r"!(?!=)", " not ", code.replace("&&", " and ").replace("||", " or "))
    names = {"always": lambda: True, "fromJSON": json.loads, "startsWith": str.startswith}
    return eval(code.strip(), names | {key: Context(value) for key, value in context.items()})


def expand(value, context):
    return re.sub(r"\$\{\{.*?\}\}", lambda found: str(evaluate(found[0], context)), str(value))


class WorkflowRun:
    """`installed` has the install commands that this runner has run: it keeps its packages."""

    def __init__(self, file, repository, folder, event, env, installed):
        self.workflow, self.repository = yaml.safe_load(file.read_text()), repository
        self.workspace, self.artifacts = folder.parent / "workspace", folder / "artifacts"
        self.folder, self.event, self.env, self.installed = folder, event, env, installed
        self.needs, self.log = {}, ""
        self.artifacts.mkdir(parents=True)
        (folder / "event.json").write_text(json.dumps(event))

    def play(self, *names):
        """These jobs, or all that are left. To play one again is to re-run it."""
        jobs = self.workflow["jobs"]
        for name in names or [name for name in jobs if name not in self.needs]:
            self.needs[name] = self._job(jobs[name])
        return {name: own["result"] for name, own in self.needs.items()}

    def _job(self, job):
        context = {"github": {"event": self.event, "token": "the-token"}, "needs": self.needs}
        needed = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
        is_clear = all(self.needs[name]["result"] == "success" for name in needed)
        if not self._runs(job, context, is_clear):
            return {"result": "skipped", "outputs": {}}
        listed = job.get("strategy", {}).get("matrix", {}).get("job")
        results = []
        for entry in evaluate(listed, context) if listed else [None]:
            context |= {"matrix": {"job": entry}, "steps": {}}
            results.append(self._steps(job, context))
        outputs = {key: expand(value, context) for key, value in job.get("outputs", {}).items()}
        return {"result": "success" if all(results) else "failure", "outputs": outputs}

    def _runs(self, part, context, is_clear):
        condition = part.get("if", "True")
        return (is_clear or "always()" in condition) and evaluate(condition, context)

    def _steps(self, job, context):
        shutil.rmtree(self.workspace, ignore_errors=True)
        self.workspace.mkdir()
        is_clear = True
        for step in job["steps"]:
            if not self._runs(step, context, is_clear):
                continue
            if "run" in step:
                is_done = self._shell(job, step, context)
            else:
                given = {key: expand(value, context) for key, value in step.get("with", {}).items()}
                action = re.match(r"actions/([\w-]+)@", step["uses"])[1].replace("-", "_")
                is_done = getattr(self, action)(**given)
            is_clear &= is_done or step.get("continue-on-error", False)
        return is_clear

    def _shell(self, job, step, context):
        given = self.workflow["env"] | job.get("env", {}) | step.get("env", {})
        env = os.environ | self.env | {key: expand(value, context) for key, value in given.items()}
        if "ci/install" in step["run"]:
            if (key := (step["run"], env.get("ENGINE"))) in self.installed:
                return True
            self.installed.add(key)
        (output := self.folder / "output").write_text("")
        env |= {"GITHUB_OUTPUT": str(output), "GITHUB_EVENT_PATH": str(self.folder / "event.json")}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-ec", step["run"]], cwd=self.workspace, env=env, **pipes)
        self.log += f"$ {step['run']}\n{done.stdout}"
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        context["steps"][step.get("id")] = {"outputs": outputs}
        return not done.returncode

    def checkout(self, ref="main", path=".", **_):
        target = self.workspace / path
        subprocess.run(["git", "clone", "-q", "-n", self.repository, target], check=True)
        return not subprocess.run(["git", "-C", target, "checkout", "-q", ref]).returncode

    def setup_python(self, **_):
        return True

    def upload_artifact(self, name, path, overwrite=None, **_):
        if (target := self.artifacts / name).exists() and not overwrite:
            return False
        shutil.rmtree(target, ignore_errors=True)
        for source in self.workspace.glob(path):
            target.mkdir(exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target / (source.name * ("*" in path)), dirs_exist_ok=True)
            else:
                shutil.copy(source, target)
        return True

    def download_artifact(self, path, name=None, pattern=None, **_):
        found = fnmatch.filter(os.listdir(self.artifacts), name or pattern)  # noqa: PTH208
        for own in found:
            shutil.copytree(self.artifacts / own, self.workspace / path, dirs_exist_ok=True)
        return bool(found)
