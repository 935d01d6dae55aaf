"""The lakehouse: one organisation's tables and documents under one root."""

import hashlib
from pathlib import Path

from platformdirs import user_cache_path

from sediment_resources.errors import ResourceError
from sediment_resources.mirror.archive import Archive
from sediment_resources.mirror.mirrors import Mirrors
from sediment_resources.objects import Folder, objects_at
from sediment_resources.settings import Settings

FORMAT_VERSION = 1


class Lakehouse:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.objects = objects_at(settings.lakehouse)
        archive = None if isinstance(self.objects, Folder) else Archive(self.objects)
        self.mirrors = Mirrors(self.mirror_folder, settings.allowed_clone_hosts, archive)
        stamp = {"format_version": FORMAT_VERSION}
        found = self.objects.get_json("lakehouse.json") or self.objects.claim_json("lakehouse.json", stamp)
        if found["format_version"] > FORMAT_VERSION:
            raise ResourceError(
                f"{self.objects.root} has format version {found['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade sediment-lakehouse"
            )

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
