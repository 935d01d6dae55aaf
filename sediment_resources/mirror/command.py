"""Run git in one repository, with many requests to a process."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sediment_resources.errors import ResourceError

try:
    import git
except ImportError as error:  # GitPython runs `git version` as it loads
    raise ResourceError("git cannot be run; check that `git version` works") from error

TIMEOUT_SECONDS = 3600
# Where git and the user's settings are, and how to reach a forge. Any other may name the caller's repository.
_INHERITED = re.compile(
    r"GIT_(?:CONFIG_\w+|EXEC_PATH|ASKPASS|SSH\w*|(?:PROXY|SSL|HTTP|CURL)_\w+|TRACE\w*|DISCOVERY_ACROSS_FILESYSTEM)"
)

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


class GitError(ResourceError):
    def __init__(self, command: str, status: int, errors: str) -> None:
        self.errors, self.refused = errors, status in (1, 128) and bool(re.search("(?m)^(fatal|error): ", errors))
        """Whether git itself said no, and was not killed."""
        cause = next((line for line in errors.splitlines() if line.startswith(("fatal", "error"))), errors[:300])
        super().__init__(f"git {command} failed: {re.sub(r'//[^/]*@', '//', cause) or f'exit status {status}'}")


def tree_entries(tree: bytes | None, id_length: int) -> dict[bytes, tuple[bytes, str]]:
    """The mode and the object id of each name in a tree object."""
    entries = re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (id_length // 2), tree or b"")
    return {name: (mode, oid.hex()) for mode, name, oid in entries}


def git_command(env: Mapping[str, str]) -> list[str]:
    """Git with these variables, and without those that a hook is given. GitPython cannot take any away."""
    foreign = (name for name in os.environ if name.startswith("GIT_") and not _INHERITED.fullmatch(name))
    return ["env", *(f"-u{name}" for name in foreign), *(f"{name}={value}" for name, value in env.items()), "git"]


class Git:
    def __init__(
        self, git_dir: Path, env: dict[str, str] = PINNED, *, discover: bool = False, options: Iterable[str] = ()
    ) -> None:
        """With `discover`, git looks for the repository from that folder."""
        self.git_dir, self.env = git_dir, env
        place = ["-C", str(git_dir)] if discover else [f"--git-dir={git_dir}"]
        self._argv = [*git_command(env), *place, *(word for each in (*OPTIONS, *options) for word in ("-c", each))]

    def run(self, *args: str, stdin: Iterable[str] = (), source: IO[bytes] | None = None) -> bytes:
        """The command's output. Its input is `stdin`, a line each, or the stream `source`."""
        with _as_file(stdin) as lines:
            status, output, errors = git.Git().execute(  # type: ignore[call-overload]
                [*self._argv, *args],
                istream=source or lines,
                kill_after_timeout=None if os.name == "nt" else TIMEOUT_SECONDS,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                with_exceptions=False,
                with_extended_output=True,
            )
        if status:
            raise GitError(args[0], status, errors)
        return bytes(output)

    def lines(self, *args: str, stdin: Iterable[str] = ()) -> list[str]:
        return self.run(*args, stdin=stdin).decode(errors="replace").split("\n")[:-1]

    def attempt(self, *args: str, stdin: Iterable[str] = ()) -> list[str] | None:
        """The lines, or None if git itself says no. One that was killed has given no answer, and that raises."""
        try:
            return self.lines(*args, stdin=stdin)
        except GitError as error:
            if not error.refused:
                raise
            return None

    @contextmanager
    def stream(self, *args: str, stdin: Iterable[str]) -> Iterator[IO[bytes]]:
        """The command's output as it comes, to be read to its end. If git has failed, leaving the block raises."""
        with _as_file(stdin) as lines:
            process = git.Git().execute([*self._argv, *args], istream=lines, as_process=True)  # type: ignore[call-overload]
            try:
                yield process.stdout
                errors = process.stderr.read().decode(errors="replace")
                if status := process.proc.wait():
                    raise GitError(args[0], status, errors)
            finally:
                process.proc.kill()
                process.proc.communicate()

    def refs(self, *patterns: str) -> dict[str, str]:
        """Object ids by ref name, without symbolic refs."""
        listed = self.lines("for-each-ref", "--format=%(refname) %(objectname) %(symref)", *patterns)
        return {name: oid for name, oid, target in (line.split(" ") for line in listed) if not target}

    def set_refs(self, refs: Mapping[str, str], *patterns: str) -> None:
        """Make these the only refs, of all or of those that match."""
        gone = self.refs(*patterns).keys() - refs.keys()
        # Apart, because `a` must go before `a/b` can come.
        self.run("update-ref", "--stdin", stdin=(f"delete {name}" for name in gone))
        self.run("update-ref", "--stdin", stdin=(f"update {name} {oid}" for name, oid in refs.items()))

    def missing(self, oids: Iterable[str]) -> set[str]:
        answers = self.lines("cat-file", "--batch-check", "--buffer", stdin=oids)
        return {answer.removesuffix(" missing") for answer in answers if answer.endswith(" missing")}

    def objects(self, oids: list[str]) -> Iterator[bytes | None]:
        """The content of each object, or None where it is missing."""
        with self.stream("cat-file", "--batch", "--buffer", stdin=oids) as output:
            for _ in oids:
                if (header := output.readline()).endswith(b" missing\n"):
                    yield None
                    continue
                size = int(header.split()[-1]) if header.endswith(b"\n") else 0
                if len(content := output.read(size + 1)) <= size:
                    raise ResourceError(f"git cat-file stopped early in {self.git_dir}")
                yield content[:-1]
