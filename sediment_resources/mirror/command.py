"""Run git in one repository, with many requests to a process."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import git

from sediment_resources.errors import ResourceError

TIMEOUT_SECONDS = 3600

# No prompt, and no network: a partial clone must not fetch what it lacks.
OFFLINE = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
# The user's URL rewrites and credential helpers apply.
ONLINE = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
# Nothing of the user's can shape the output.
PINNED = OFFLINE | {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_DIFF_OPTS": "",
}
OPTIONS = (
    "core.abbrev=7",
    f"core.attributesFile={os.devnull}",
    f"core.hooksPath={os.devnull}",
    "core.quotePath=false",
    "core.useReplaceRefs=false",
    "fetch.unpackLimit=1",  # two files a fetch, and not one for each object
    "gc.auto=0",
    "http.followRedirects=false",
    "maintenance.auto=false",
)


@contextmanager
def _as_file(lines: Iterable[str]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        file.writelines(os.fsencode(line) + b"\n" for line in lines)
        file.seek(0)
        yield file


class Git:
    def __init__(self, git_dir: Path, env: dict[str, str] = PINNED) -> None:
        self.git_dir, self.env = git_dir, env
        self._argv = ["git", f"--git-dir={git_dir}", *(word for option in OPTIONS for word in ("-c", option))]

    def run(self, *args: str, stdin: Iterable[str] = (), source: IO[bytes] | None = None) -> bytes:
        """The command's output. Its input is `stdin`, a line each, or the stream `source`."""
        with _as_file(stdin) as lines:
            status, output, errors = git.Git().execute(  # type: ignore[call-overload]
                [*self._argv, *args],
                istream=source or lines,
                env=self.env,
                kill_after_timeout=None if os.name == "nt" else TIMEOUT_SECONDS,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                with_exceptions=False,
                with_extended_output=True,
            )
        if status:
            cause = next((line for line in errors.splitlines() if line.startswith(("fatal", "error"))), errors[:300])
            raise ResourceError(f"git {args[0]} failed: {re.sub(r'//[^/]*@', '//', cause)}")
        return bytes(output)

    def lines(self, *args: str, stdin: Iterable[str] = ()) -> list[str]:
        return self.run(*args, stdin=stdin).decode(errors="replace").split("\n")[:-1]

    @contextmanager
    def stream(self, *args: str, stdin: Iterable[str]) -> Iterator[IO[bytes]]:
        """The command's output as it comes. If git fails, it just ends early."""
        with _as_file(stdin) as lines:
            process = git.Git().execute([*self._argv, *args], istream=lines, env=self.env, as_process=True)  # type: ignore[call-overload]
            try:
                yield process.stdout
            finally:
                process.proc.kill()
                process.proc.communicate()

    def refs(self, *patterns: str) -> dict[str, str]:
        """Object ids by ref name, without symbolic refs."""
        listed = self.lines("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *patterns)
        return {name: oid for name, oid, target in (line.split(" ") for line in listed) if not target}

    def set_refs(self, refs: Mapping[str, str]) -> None:
        """Make these the only refs."""
        # Apart, because `a` must go before `a/b` can come.
        self.run("update-ref", "--stdin", stdin=(f"delete {name}" for name in self.refs().keys() - refs.keys()))
        self.run("update-ref", "--stdin", stdin=(f"update {name} {oid}" for name, oid in refs.items()))

    def missing(self, oids: Iterable[str]) -> set[str]:
        answers = self.lines("cat-file", "--batch-check", "--buffer", stdin=oids)
        return {answer.removesuffix(" missing") for answer in answers if answer.endswith(" missing")}

    def objects(self, oids: list[str]) -> Iterator[bytes | None]:
        """The content of each object, or None where it is missing."""
        with self.stream("cat-file", "--batch", "--buffer", stdin=oids) as output:
            for _ in oids:
                if not (header := output.readline()):
                    raise ResourceError(f"git cat-file stopped early in {self.git_dir}; the repository may be damaged")
                yield None if header.endswith(b" missing\n") else output.read(int(header.split()[-1]) + 1)[:-1]
