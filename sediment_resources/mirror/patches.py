"""Try a patch on a commit of a mirror, without a work tree."""

import tempfile
from pathlib import Path

from sediment_resources.mirror.command import Git, GitError


def applies(mirror: Git, base: str, patch: str) -> bool | None:
    """None if the mirror lacks the base."""
    with tempfile.TemporaryDirectory() as folder:
        git, file = Git(mirror.git_dir, mirror.env | {"GIT_INDEX_FILE": f"{folder}/index"}), Path(folder, "patch")
        file.write_bytes(patch.encode(errors="replace"))
        for command, verdict in (
            (("read-tree", "--", base), None),
            (("apply", "--cached", "--check", str(file)), False),
        ):
            try:
                git.run(*command)
            except GitError as error:
                if not error.refused:
                    raise
                return verdict
        return True
