"""Mirrors in an object store, so that any machine can make its own without the forge or the clone.

Git names an object file after its content, and mirrors are never repacked. So the archive is the union of every
machine's files, and a state: the refs, and what the source lacked. The state is written last.
"""

import shutil
from typing import Any

from sediment_resources.mirror.command import Git
from sediment_resources.objects import Folder, Objects

ARCHIVE = "mirror-archive"
STATE = "archived.json"
"""In the archive, its state. In a mirror, the last state that it took from the archive or gave to it."""
LISTS = ("shallow", "missing-objects")
OBJECT_FILES = ("objects/pack/pack-*.pack", "objects/pack/pack-*.idx", "objects/??/[0-9a-f]*")


def _copy(source: Objects, source_key: str, target: Objects, target_key: str) -> None:
    with source.open(source_key) as original, target.create(target_key) as copy:
        shutil.copyfileobj(original, copy)


class Archive:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects

    def _files(self, name: str) -> set[str]:
        return {key.removeprefix(f"{ARCHIVE}/{name}/") for key in self.objects.keys(f"{ARCHIVE}/{name}/objects")}

    def _state(self, name: str) -> Any:
        return self.objects.get_json(f"{ARCHIVE}/{name}/{STATE}")

    def news(self, mirror: Git) -> Any:
        """The archived state, if there is one that the mirror has not seen."""
        state = self._state(mirror.git_dir.name)
        return None if state == Folder(str(mirror.git_dir)).get_json(STATE) else state

    def restore(self, name: str, mirror: Git) -> None:
        state, local = self._state(name), Folder(str(mirror.git_dir))
        for file in self._files(name) - set(local.keys("objects")):
            _copy(self.objects, f"{ARCHIVE}/{name}/{file}", local, file)
        for file in LISTS:
            if file in state:
                local.put(file, state[file].encode())
            else:
                (local.path / file).unlink(missing_ok=True)
        mirror.set_refs(state["refs"])
        local.put_json(STATE, state)

    def save(self, mirror: Git, refs: dict[str, str]) -> None:
        name, local = mirror.git_dir.name, Folder(str(mirror.git_dir))
        [object_format] = mirror.lines("rev-parse", "--show-object-format")
        lists = {file: local.get(file).decode() for file in LISTS if (local.path / file).exists()}
        state = {"object_format": object_format, "refs": refs, **lists}
        if state != self._state(name):
            files = {path.relative_to(local.path).as_posix() for form in OBJECT_FILES for path in local.path.glob(form)}
            for file in files - self._files(name):
                _copy(local, file, self.objects, f"{ARCHIVE}/{name}/{file}")
            self.objects.put_json(f"{ARCHIVE}/{name}/{STATE}", state)
            local.put_json(STATE, state)
