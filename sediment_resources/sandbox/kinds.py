"""The sandboxes: bubblewrap, a container engine, or none at all."""

import os
import shutil
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sediment_resources.errors import ResourceError
from sediment_resources.sandbox import host
from sediment_resources.sandbox.limits import Exit, Limits
from sediment_resources.settings import Settings

_APART = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_PROBES = {
    "bubblewrap": ["bwrap", *_APART, "--ro-bind", "/", "/", "--proc", "/proc", "true"],
    "podman": ["podman", "info"],
    "docker": ["docker", "info"],
}
_IMAGE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Mount(NamedTuple):
    outside: Path
    inside: str
    writable: bool = True


class Job(NamedTuple):
    """A shell command. The first mount is its working folder, and `env` is all the variables that it gets."""

    command: str
    arguments: Sequence[str]
    mounts: Sequence[Mount]
    env: Mapping[str, str]
    online: bool
    hidden: Sequence[str] = ()
    """Python packages of which bubblewrap shows no copy that is installed on this machine."""

    @property
    def shell(self) -> list[str]:
        return ["/bin/sh", "-c", self.command, "sh", *self.arguments]


@dataclass(frozen=True)
class Sandbox:
    kind: str
    limits: Limits
    image: str | None
    paths: Sequence[Path]
    """What the user wants shown."""
    private: Sequence[Path]
    """What stays hidden even if a folder above it is shown."""

    @property
    def search_path(self) -> str:
        return _IMAGE_PATH if self.image else host.search_path()

    def seen(self, mount: Mount) -> str:
        """Where a command finds the folder."""
        return str(mount.outside) if self.kind == "none" else mount.inside

    def run(self, job: Job, uses: str) -> Exit:
        """`uses` names, among any other words, the programs of this machine that the job may need."""
        settings = host.index_settings() if job.online else {}
        job, folder = job._replace(env=settings | dict(job.env)), job.mounts[0].outside
        shown = [*self.paths, *host.named_paths(settings.values())]
        if self.kind == "none":
            return self.limits.run(job.shell, folder, job.env)
        if self.kind == "bubblewrap":
            return self.limits.run(_bubblewrap(job, [*host.tools(uses), *shown], self.private), folder, job.env)
        name = f"sediment-{uuid.uuid4().hex}"
        try:
            return self.limits.run(self._container(job, shown, name), folder, os.environ)
        finally:
            subprocess.run([self.kind, "rm", "--force", name], capture_output=True)

    def _container(self, job: Job, shown: Sequence[Path], name: str) -> list[str]:
        mounts = [*job.mounts, *(Mount(path, str(path), writable=False) for path in shown)]
        return [
            *(self.kind, "run", "--rm", "--init", f"--name={name}", "--entrypoint=", "--read-only", "--cap-drop=ALL"),
            *("--security-opt=no-new-privileges", f"--memory={self.limits.memory_mib}m", "--pids-limit=4096"),
            "--userns=keep-id" if self.kind == "podman" else f"--user={os.getuid()}:{os.getgid()}",
            *(() if job.online else ("--network=none",)),
            *(f"--volume={outside}:{inside}:{'rw' if writable else 'ro'}" for outside, inside, writable in mounts),
            *(f"--env={name}={value}" for name, value in job.env.items()),
            *(f"--workdir={job.mounts[0].inside}", str(self.image), *job.shell),
        ]


def _bubblewrap(job: Job, shown: Sequence[Path], private: Sequence[Path]) -> list[str]:
    """Folders are mounted from the top down, since a tool may lie below /tmp."""
    paths = {*host.system(), *shown}
    tops = {path for path in paths if paths.isdisjoint(path.parents)}
    mounts = [*job.mounts, *(Mount(path, str(path), False) for path in tops)]
    argv = [str(shutil.which("bwrap")), *_APART, *(["--share-net"] if job.online else [])]
    for outside, inside, writable in sorted(mounts, key=lambda mount: mount.inside):
        if outside.is_symlink() and inside == str(outside) and outside.parent.name in ("bin", "shims"):
            argv += ["--symlink", str(outside.resolve()), inside]  # a program finds its files from where it truly is
        else:
            argv += ["--bind" if writable else "--ro-bind-try", str(outside), inside]
    covered = (path for path in private if path.is_dir() and tops.intersection(path.parents))
    for hidden in (*covered, *host.installed_copies(job.hidden, tops)):
        argv += ["--tmpfs", str(hidden), "--remount-ro", str(hidden)]
    return [*argv, "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/", "--chdir", job.mounts[0].inside, *job.shell]


def _fault(kind: str, image: str | None) -> str | None:
    probe = _PROBES[kind]
    if not shutil.which(probe[0]):
        return f"{kind} is not installed"
    if kind != "bubblewrap" and not image:
        return f"{kind} needs an image in SEDIMENT_SANDBOX_IMAGE"
    tried = subprocess.run(probe, capture_output=True, text=True, errors="replace")
    return f"{kind} says {tried.stderr.strip()[-200:]!r}" if tried.returncode else None


def find_sandbox(settings: Settings) -> Sandbox:
    """The one that the settings name, or the first that works. An image asks for a container."""
    limits, image = Limits(settings.sandbox_seconds, settings.sandbox_memory_mib), settings.sandbox_image
    paths, faults = [Path(path).expanduser().absolute() for path in settings.sandbox_paths], []
    private = [Path(path).expanduser().resolve() for path in (settings.lakehouse, settings.mirror_path) if path]
    usual = ["podman", "docker"] if image else list(_PROBES)
    for kind in usual if settings.sandbox == "auto" else [settings.sandbox]:
        if kind == "none" or not (fault := _fault(kind, image)):
            return Sandbox(kind, limits, image if kind in ("podman", "docker") else None, paths, private)
        faults.append(fault)
    raise ResourceError(
        f"a repository's code runs only in a sandbox, and {', '.join(faults)}; install bubblewrap, "
        "or pass --no-sandbox to run it with all your rights"
    )
