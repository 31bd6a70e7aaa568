#!/usr/bin/env python3
"""Runs exported tasks through SWE-bench's and Harbor's own code, in a sandbox that is laid out as their image.

No image is built. Bubblewrap stands in for the container: it has this machine's /usr and the task's JDK, and no network.
Each subcommand prints JSON. See docs/benchmarks.md.
"""

import argparse
import asyncio
import contextlib
import importlib.abc
import importlib.machinery
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

OWN_FOLDERS = ["opt", "testbed", "tests", "solution", "logs", "tmp", "root"]


class Sandbox:
    """A task's image as a folder. Like a container, it keeps its files from one command to the next."""

    def __init__(self, task, jdks, root):
        self.root = Path(root)
        for name in OWN_FOLDERS:
            (self.root / name).mkdir(parents=True)
        dockerfile = (task / "environment/Dockerfile").read_text()
        self.jdk = Path(jdks[re.search(r"^FROM \S+:(\d+)-jdk$", dockerfile, re.M)[1]]).resolve()
        source, target = re.search(r"^COPY (\S+) (\S+)$", dockerfile, re.M).groups()
        shutil.copytree(task / "environment" / source, self.path(target))
        # The other steps install Git and add a user.
        self.run(re.search(r"^RUN (bash .*)$", dockerfile, re.M)[1]).check_returncode()

    def path(self, inside):
        return self.root / str(inside).lstrip("/")

    def run(self, command):
        # A JDK from conda has its libraries beside it.
        jdk = self.jdk.parents[1] if self.jdk.parts[-2:] == ("lib", "jvm") else self.jdk
        arguments = [shutil.which("bwrap"), "--unshare-all", "--uid", "0", "--gid", "0", "--hostname", "localhost"]
        arguments += ["--die-with-parent", "--bind", self.root, "/", "--proc", "/proc", "--dev", "/dev", "--chdir", "/testbed"]
        for folder in ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", jdk]:
            arguments += ["--ro-bind-try", folder, folder]
        variables = {"PATH": f"{self.jdk}/bin:/opt/task:/usr/bin:/bin", "JAVA_HOME": str(self.jdk), "HOME": "/root"}
        return subprocess.run(
            [*arguments, "bash", "-c", command], env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )


@contextlib.contextmanager
def sandbox(task, jdks):
    with tempfile.TemporaryDirectory() as root:
        yield Sandbox(task, jdks, root)


class Unused(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stands in for what `swebench` imports and evaluation does not use, so that it needs only PyYAML."""

    NAMES = "bs4 chardet datasets docker dotenv fastcore ghapi git modal requests rich tenacity tqdm unidiff".split()

    def find_spec(self, name, path, target=None):
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if name.split(".")[0] in self.NAMES else None

    def create_module(self, spec):
        return mock.MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module):
        pass


def docker_client(box):
    """The part of Docker's client that the harness calls."""

    def exec_run(command, **_):
        done = box.run(command if isinstance(command, str) else command[-1])
        return SimpleNamespace(exit_code=done.returncode, output=done.stdout)

    def put_archive(folder, data):
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in archive:
                (box.path(folder) / member.name).write_bytes(archive.extractfile(member).read())

    client = mock.MagicMock()
    client.containers.create.return_value = mock.MagicMock(client=client, exec_run=exec_run, put_archive=put_archive)
    client.api.exec_create = lambda _, command: {"Id": command}
    client.api.exec_start = lambda command, stream: [box.run(command).stdout]
    return client


def swebench(options):
    sys.meta_path.insert(0, Unused())
    from swebench.harness import run_evaluation, utils

    run_evaluation.cleanup_container = lambda *_: None
    instances = {it["instance_id"]: it for it in utils.load_swebench_dataset(options.instances)}
    predictions = utils.get_predictions_from_file(options.predictions, options.instances, "test")
    results = []
    for prediction in predictions:
        spec = utils.make_test_spec(instances[prediction["instance_id"]])
        task = options.tasks / re.search(r"([^/]+):", spec.image)[1]
        with sandbox(task, options.jdk) as box, tempfile.TemporaryDirectory() as logs:
            run_evaluation.RUN_EVALUATION_LOG_DIR = Path(logs)
            # The harness runs nothing for an empty patch, unless it is told to skip the patch.
            is_empty = options.empty or not prediction["model_patch"]
            done = run_evaluation.run_instance(spec, prediction, docker_client(box), "run", skip_patch=is_empty)
            report = done[1][spec.instance_id] if done else {}
            if options.verbose:
                sys.stderr.writelines(log.read_text() for log in Path(logs).rglob("test_output.txt"))
        failing = {kind: tests["failure"] for kind, tests in report.get("tests_status", {}).items() if tests["failure"]}
        results.append({"instance_id": spec.instance_id, "resolved": report.get("resolved"), "failing": failing})
    return results


def harbor(options):
    from harbor.agents.oracle import OracleAgent
    from harbor.models.task.task import Task
    from harbor.models.trial.paths import TrialPaths
    from harbor.verifier.verifier import Verifier

    async def trial(task, box):
        async def upload_dir(source_dir, target_dir):
            shutil.copytree(source_dir, box.path(target_dir), dirs_exist_ok=True)

        async def run(command, **_):
            done = box.run(command)
            return SimpleNamespace(return_code=done.returncode, stdout=done.stdout.decode(errors="replace"), stderr="")

        environment = mock.MagicMock(os=task.config.environment.os, upload_dir=upload_dir, exec=run)
        paths = TrialPaths(box.path("/logs"))
        paths.mkdir()
        if not options.empty:
            await OracleAgent(paths.agent_dir, task.task_dir, paths).run(task.instruction, environment, None)
        result = await Verifier(task, paths, environment).verify()
        if options.verbose:
            sys.stderr.write(paths.test_stdout_path.read_text(errors="replace"))
        return result.rewards["reward"] == 1

    results = []
    for folder in sorted(folder for folder in options.tasks.iterdir() if folder.is_dir()):
        with sandbox(folder, options.jdk) as box:
            results.append({"task": folder.name, "resolved": Task.is_valid_dir(folder) and asyncio.run(trial(Task(folder), box))})
    return results


def shell(options):
    with sandbox(options.task, options.jdk) as box:
        for name in ["tests", "solution"]:
            shutil.copytree(options.task / name, box.path(name), dirs_exist_ok=True)
        runs = [box.run(command) for command in options.commands]
    return [{"code": run.returncode, "output": run.stdout.decode(errors="replace")} for run in runs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jdk", action="append", required=True, metavar="MAJOR=HOME", help="may be repeated")
    parser.add_argument("--empty", action="store_true", help="try an empty patch in place of the real fix")
    parser.add_argument("--verbose", action="store_true", help="print what the tests print")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("swebench", help="evaluate a dump; this needs the package swebench")
    command.add_argument("tasks", type=Path, help="what `export --format harbor` wrote")
    command.add_argument("instances", help="what `dump --format swe-bench` wrote")
    command.add_argument("--predictions", default="gold")
    command.set_defaults(run=swebench)
    command = commands.add_parser("harbor", help="run each task's solution and verifier; this needs the package harbor")
    command.add_argument("tasks", type=Path)
    command.set_defaults(run=harbor)
    command = commands.add_parser("shell", help="run commands in one task, one after another")
    command.add_argument("task", type=Path)
    command.add_argument("commands", nargs="+")
    command.set_defaults(run=shell)
    options = parser.parse_args()
    options.jdk = dict(jdk.split("=", 1) for jdk in options.jdk)
    with contextlib.redirect_stdout(sys.stderr):
        results = options.run(options)
    json.dump(results, sys.stdout, indent=1)
    print()


if __name__ == "__main__":
    main()
