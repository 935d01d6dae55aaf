"""Try a patch on a commit of a mirror, without a work tree."""

import tempfile
from pathlib import Path

from sediment_resources.mirror.command import Git


def applies(mirror: Git, base: str, patch: str) -> bool | None:
    """None if the mirror lacks the base."""
    with tempfile.TemporaryDirectory() as folder:
        git, file = Git(mirror.git_dir, mirror.env | {"GIT_INDEX_FILE": f"{folder}/index"}), Path(folder, "patch")
        file.write_bytes(patch.encode(errors="replace"))
        if git.attempt("read-tree", "--", base) is None:
            return None
        return git.attempt("apply", "--cached", "--check", str(file)) is not None
