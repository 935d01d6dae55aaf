"""Try a patch on a commit of a mirror, without a work tree."""

import tempfile
from pathlib import Path

from sediment_resources.errors import ResourceError
from sediment_resources.mirror.command import Git


def applies(mirror: Git, base: str, patch: str) -> bool | None:
    """None if the mirror lacks the base."""
    with tempfile.TemporaryDirectory() as folder:
        git, file = Git(mirror.git_dir, mirror.env | {"GIT_INDEX_FILE": f"{folder}/index"}), Path(folder, "patch")
        file.write_bytes(patch.encode(errors="replace"))
        try:
            git.run("read-tree", "--", base)
        except ResourceError:
            return None
        try:
            git.run("apply", "--cached", "--check", str(file))
        except ResourceError:
            return False
        return True
