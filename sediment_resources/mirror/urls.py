"""Which clone URLs may be fetched. They come from facts, so whoever can send a fact can choose one."""

import re
from collections.abc import Collection

from sediment_resources.errors import ResourceError

_HOST = r"(?P<host>[a-z0-9][a-z0-9.-]*)"
_USER = r"[a-z0-9_][a-z0-9_.-]*"
_PATH = r"(?P<path>[^\x00-\x1f\ud7ff-\udfff]*)"
# Narrower than what git takes, so that git cannot see another host in a URL than we do.
_FORMS = [
    re.compile(form, re.ASCII | re.IGNORECASE)
    for form in (
        rf"https?://(?:[\w.:%~+=-]+@)?{_HOST}(?::\d+)?/{_PATH}",
        rf"(?:git|ssh)://(?:{_USER}@)?{_HOST}(?::\d+)?/{_PATH}",
        rf"{_USER}@{_HOST}:(?![:-])(?!.*(?:@\[|://)){_PATH}",
    )
]


class RefusedUrl(ResourceError):
    """The host rules keep it out."""


def split_url(url: str) -> tuple[str, str] | None:
    """The host, in lower case, and the path of a network URL."""
    found = next(filter(None, (form.fullmatch(url) for form in _FORMS)), None)
    return (found["host"].lower(), found["path"]) if found else None


def check_url(url: str, allowed_hosts: Collection[str]) -> None:
    parts = split_url(url)
    if parts is None:
        raise RefusedUrl("its clone URL is not an http, https, git or ssh URL")
    if parts[0] not in allowed_hosts:
        raise RefusedUrl(f"the host {parts[0]} is not in SEDIMENT_ALLOWED_CLONE_HOSTS")
