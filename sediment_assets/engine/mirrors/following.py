"""What the night follows. That is no fact, since whoever could send one would choose the files that it reads."""

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import fingerprint


class Place(Shape):
    """A file, folder or `s3://` prefix of transcripts."""

    reader: str | None = about("Its agent's reader, if it holds other repositories' sessions too.", default=None)
    lasting: bool = about("Whether its absence is a fault, as it is for a folder that the import found.")


class Following(Shape):
    """Where a mirror's imports looked."""

    followed: bool = True
    checkpoints: bool = False
    places: dict[str, Place] = {}


def _key(mirror: str) -> str:
    return f"following/{fingerprint(mirror)[:32]}.json"


def stored_following(store: Store, mirror: str) -> Following | None:
    document = store.objects.get_json(_key(mirror))
    return None if document is None else Following(**document)


def save_following(store: Store, mirror: str, following: Following) -> None:
    store.objects.put_json(_key(mirror), following.model_dump())


def is_followed(store: Store, mirror: str) -> bool:
    return (stored_following(store, mirror) or Following()).followed
