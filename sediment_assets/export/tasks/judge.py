"""Judge a work tree in a harness's container, from its root.

This file is shipped as text, after those that it imports. None of them may need more than the standard library.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sediment_assets.tables.git.roles import is_test
from sediment_assets.verify.reports import read_report

INSTALLED = (".git", "node_modules", ".venv", "venv", "vendor")


def _paths() -> Iterator[Path]:
    """The files and links, apart from what a set-up installs."""
    for parent, folders, files in os.walk("."):
        folders[:] = [name for name in folders if name not in INSTALLED and not name.endswith(".egg-info")]
        yield from (path for name in (*folders, *files) if (path := Path(parent, name)).is_symlink() or name in files)


def _run(command: str, given: bytes = b"", **variables: str) -> bool:
    """Its output is shown so that no line of it can pass for a verdict, or for a harness's marker."""
    ran = subprocess.run(
        command, shell=True, input=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | variables
    )
    for line in ran.stdout.decode(errors="replace").replace(">>>>>", ">").splitlines():
        print("|", line)
    return ran.returncode == 0


def _restore_tests(task: dict[str, Any]) -> bool:
    """Remove every test and all their configuration, and bring in the task's: from an archive, or from git."""
    for path in list(_paths()):
        if is_test(str(path)) or (path.is_symlink() and is_test(f"{path}/*")):
            path.unlink()
    if "archive" in task:
        return _run('tar -xf "$ARCHIVE" --no-same-owner', ARCHIVE=task["archive"])
    listed = subprocess.check_output(["git", "ls-tree", "-r", "-z", "--name-only", "HEAD"]).split(b"\0")
    tests = b"\0".join(path for path in listed if is_test(os.fsdecode(path)))
    restore = "git --literal-pathspecs checkout --quiet HEAD --pathspec-from-file=- --pathspec-file-nul"
    patch = task["test_patch"].encode()
    return (not tests or _run(restore, tests)) and (not patch or _run("git apply --whitespace=nowarn", patch))


def judge(task: dict[str, Any]) -> None:
    """Print a verdict on each of the task's tests, and exit with 0 only if all passed."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "junit.xml")
        if _restore_tests(task) and _run(task["build"]):
            _run(task["test"], JUNIT_XML=str(report))
        verdicts = read_report(report.read_bytes(), {*map(str, _paths())}, str(Path.cwd())) if report.exists() else {}
    for test in task["tests"]:
        print("[PASSED]" if verdicts.get(test) == "passed" else "[FAILED]", test)
    sys.exit(any(verdicts.get(test) != "passed" for test in task["tests"]))
