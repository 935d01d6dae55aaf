"""Write verified tasks as Harbor's task folders."""

import io
import json
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sediment_assets.engine.build import Build
from sediment_assets.export.files import holds_out
from sediment_assets.export.grading import verification_of
from sediment_assets.export.tasks.scripts import PYTHON, judge_program
from sediment_assets.shapes.codec import Row
from sediment_assets.tables.git.roles import is_test, names_dependencies
from sediment_assets.verify.environments import CACHE, ENV, WORK, variables
from sediment_resources.mirror.command import Git
from sediment_resources.mirror.trees import tree_of

TABLE = "verified_tasks"
USUAL_IMAGE = """\
FROM python:3.12-bookworm
COPY --from=node:22-bookworm /usr/local/ /usr/local/
RUN pip install --no-cache-dir uv"""
SOLVE = f"""\
#!/bin/bash
cd {WORK} && git apply --whitespace=nowarn /solution/patch.diff
"""
TEST = f"""\
#!/bin/bash
mkdir -p /logs/verifier
cd {WORK} && {PYTHON} /tests/judge.py
echo $(($? == 0)) > /logs/verifier/reward.txt
"""
SET_UP = f"""\
#!/bin/sh
# Makes {WORK} the base commit without its history, and installs what the solved commit's lock files name.
# The files get the present time, since a wheel cannot hold one from before 1980.
set -e
here=$(dirname "$0")
mkdir -p {WORK}
cd {WORK}
tar -xmf "$here/base.tar" --no-same-owner
git init --quiet
git add --all --force
git -c user.name=sediment -c user.email=sediment@localhost commit --quiet --allow-empty --message=Start
tar -xmf "$here/locks.tar" --no-same-owner
sh "$here/install.sh"
git reset --quiet --hard
"""


def _archive(git: Git, commit: str, wanted: Callable[[str], object]) -> bytes:
    """Some files of a commit. Unlike `git archive`, it names no commit and obeys no attributes."""
    entries = {path: entry for path, entry in tree_of(git, commit).items() if wanted(path) and entry[0] != "160000"}
    contents = git.objects([oid for _, oid in entries.values()])
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for (path, (mode, _)), content in zip(entries.items(), contents, strict=True):
            member = tarfile.TarInfo(path)
            if content is not None and mode == "120000":
                member.type, member.linkname = tarfile.SYMTYPE, content.decode(errors="surrogateescape")
                archive.addfile(member)
            elif content is not None:
                member.mode, member.size = int(mode[-3:], 8), len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def _dockerfile(image: str | None) -> str:
    settings = "".join(f'ENV {name}="{value}"\n' for name, value in variables(ENV, CACHE, "/root", "$PATH").items())
    start = f"FROM {image}" if image else USUAL_IMAGE
    return f"{start}\n{settings}COPY . /tmp/task\nRUN sh /tmp/task/setup.sh && rm -r /tmp/task\nWORKDIR {WORK}\n"


def _config(task: Row, seconds: int) -> str:
    about = {name: task[name] for name in ("repo", "commit", "base_commit", "statement_source", "flags")}
    tables: dict[str, Row] = {
        "metadata": about | {"split": task["metadata"]["split"]},
        "verifier": {"timeout_sec": 2.0 * seconds},
        "agent": {"timeout_sec": 3600.0},
        "environment": {"build_timeout_sec": 600.0 + seconds, "workdir": WORK},
    }
    lines = ['schema_version = "1.4"']
    for name, table in tables.items():
        lines += ["", f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in table.items())]
    return "\n".join([*lines, ""])


def _files(build: Build, task: Row) -> dict[str, str | bytes]:
    store, commit = build.store, task["commit"]
    git = store.mirrors.git(verification_of(store, task["metadata"]["verification_id"])["mirror"])
    return {
        "instruction.md": f"{task['statement']}\n",
        "task.toml": _config(task, store.settings.sandbox_seconds),
        "environment/Dockerfile": _dockerfile(store.settings.sandbox_image),
        "environment/setup.sh": SET_UP,
        "environment/install.sh": f"{task['recipe']['setup']}\n",
        "environment/base.tar": _archive(git, task["base_commit"], bool),
        "environment/locks.tar": _archive(git, commit, names_dependencies),
        "solution/solve.sh": SOLVE,
        "solution/patch.diff": task["patch"],
        "tests/test.sh": TEST,
        "tests/judge.py": judge_program(task, archive="/tests/tests.tar"),
        "tests/tests.tar": _archive(git, commit, is_test),
    }


def harbor_files(build: Build) -> Iterator[tuple[str, bytes]]:
    for task in map(json.loads, build.renderer(TABLE).lines(build.rows(TABLE))):
        folder = Path(task["metadata"]["split"] if holds_out(build) else "", task["task_id"])
        for name, given in _files(build, task).items():
            yield str(folder / name), given.encode(errors="replace") if isinstance(given, str) else given
