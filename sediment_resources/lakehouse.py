"""The lakehouse: one organisation's tables and documents under one root."""

import hashlib
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_path

from sediment_resources.errors import ResourceError
from sediment_resources.objects import Folder, objects_at
from sediment_resources.privacy import make_private, other_files
from sediment_resources.settings import Settings

if TYPE_CHECKING:
    from sediment_resources.mirror.mirrors import Mirrors

FORMAT_VERSION = 3
STAMP = "lakehouse.json"
MIRROR_FILE = re.compile(r"-[0-9a-f]{16}\.")


class Lakehouse:
    def __init__(self, settings: Settings, *, read_only: bool = False) -> None:
        """Unless `read_only`, one that is not there is created."""
        self.settings = settings
        self.objects = objects_at(settings.lakehouse)
        self.objects.read_only = read_only
        unreadable = r"%[0-9a-fA-F]{2}|\\" if isinstance(self.objects, Folder) else "%[0-9a-fA-F]{2}"
        if escape := re.search(unreadable, self.objects.root):
            raise ResourceError(
                f"{self.objects.root} has {escape[0]} in its path, which Delta clients take for an escape; "
                "set SEDIMENT_LAKEHOUSE to a path without it"
            )
        if (found := self.objects.get_json(STAMP)) is None and read_only:
            raise ResourceError(f"{self.objects.root} is not a lakehouse; set SEDIMENT_LAKEHOUSE to one")
        self.format_version: int = (found or self._create())["format_version"]
        if self.format_version > FORMAT_VERSION:
            raise ResourceError(
                f"{self.objects.root} has format version {self.format_version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade sediment-lakehouse"
            )
        if not read_only:
            self._close_outside_folders()

    def _close_outside_folders(self) -> None:
        """Those of this machine that lie outside the lakehouse. One that holds the user's files too stays as it is."""
        if not isinstance(self.objects, Folder):
            make_private(self.local_folder)
        mirrors = self.mirror_folder
        if not mirrors.is_relative_to(self.local_folder) and all(map(MIRROR_FILE.search, other_files(mirrors))):
            make_private(mirrors)

    def _create(self) -> Any:
        if isinstance(self.objects, Folder):
            if (names := other_files(self.objects.path)) and STAMP not in names:
                raise ResourceError(
                    f"{self.objects.root} is not a lakehouse, and holds other files, such as {names[0]}; "
                    "set SEDIMENT_LAKEHOUSE to a new or empty folder"
                )
            make_private(self.objects.path)
        return self.objects.claim_json(STAMP, {"format_version": FORMAT_VERSION})

    @cached_property
    def mirrors(self) -> "Mirrors":
        from sediment_resources.mirror.archive import Archive  # GitPython is slow to import, and ingest needs none
        from sediment_resources.mirror.mirrors import Mirrors

        archive = None if isinstance(self.objects, Folder) else Archive(self.objects)
        return Mirrors(self.mirror_folder, self.settings.allowed_clone_hosts, archive)

    def stamp(self, format_version: int) -> None:
        self.objects.put_json(STAMP, {"format_version": format_version})
        self.format_version = format_version

    @property
    def org_id(self) -> str | None:
        """The organisation that the lakehouse serves, once it is fixed."""
        document = self.objects.get_json("organisation.json")
        return document and document["org_id"]  # type: ignore[no-any-return]

    def claim(self, org_id: str) -> str:
        """Fix the organisation, unless that is done, and return it."""
        return self.org_id or str(self.objects.claim_json("organisation.json", {"org_id": org_id})["org_id"])

    @property
    def local_folder(self) -> Path:
        """Where this machine keeps what cannot live in an object store."""
        if isinstance(self.objects, Folder):
            return self.objects.path
        return user_cache_path("sediment") / hashlib.sha256(self.objects.root.encode()).hexdigest()[:16]

    @property
    def mirror_folder(self) -> Path:
        return (self.settings.mirror_path or self.local_folder / "mirrors").expanduser().resolve()
