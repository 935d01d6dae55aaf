"""What commit messages and descriptions say about pull requests. Diffs have the last word on it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

RevertForm = Literal["sha", "pull_request", "title", "inverse_diff"]
"""Most explicit first."""

_N = r"([1-9]\d{0,9})\b"
_REFERENCE = re.compile(rf"(?i)(?:(?<![\w.-])([\w.-]+/[\w.-]+)(?:#|/pull/)|(?<!\w)#|\bPR[ -]){_N}")
_TELLING = re.compile(r"(?i)revert|#\d|/pull/\d|\b[0-9a-f]{40}")
_MERGE = re.compile(rf"Merge pull request #{_N}(?: from \S+?/revert-{_N}-)?")
_LAST_NUMBER = re.compile(rf"\(#{_N}\)\s*$")
_LANDS = re.compile(rf"(?im)^(?:pull[ -]request(?: resolved)?|pr-url|closes):? +(?:#|\S+/pull/){_N}")
_TITLED = re.compile(r"(?i)\s*(?:\[[^\]]*\]\s*)*(?:[^\s:]+:\s*)?revert(?:s|ed)?\b")
_UNDOES = re.compile(r"(?i)\b(?:revert|back(?:s|ed)? ?out\b|roll(?:s|ed)? ?back\b|undo\b)")
_AGAIN = re.compile(r"(?i)\bre-?(?:land|appl[yi])")
_SHA = re.compile(r"\b[0-9a-f]{7,64}\b")
_SHA_LINE = re.compile(r"(?i)\breverts\s+commits?:?((?:(?:[\s,*`-]|and\b)+[0-9a-f]{7,64}\b)+)")
_PULL_LINE = re.compile(
    r"(?im)^[ \t*-]*(?:this (?:\w+ )?)?revert(?:s|ed)?(?: pr| pull request)?:? +"
    r"((?:[\w.:/-]*(?:#|/pull/)\d+(?:, | and |, and )?)+)"
)


class Claim(NamedTuple):
    """Something that a text says it undoes."""

    form: RevertForm
    target: str | int
    """A commit's id, perhaps short, or a pull request's number."""
    explicit: bool
    """Whether the words are enough where there is no diff to check them by."""


def subject_of(message: str) -> str:
    return message.partition("\n")[0]


def essence(message: str) -> str:
    """The subject, a merged pull request's title, and the other lines that name something."""
    subject, *body = message.strip().split("\n")
    lines = [line for line in body if line.strip()]
    titles = 1 if _MERGE.match(subject) else 0
    return "\n".join([subject, *lines[:titles], *filter(_TELLING.search, lines[titles:])])


def merged_number(message: str) -> int | None:
    """The pull request of GitHub's merge commit."""
    return int(found[1]) if (found := _MERGE.match(message)) else None


def last_number(subject: str) -> int | None:
    """The number at the end of a subject: a squashed pull request's own, or a ticket's."""
    return int(found[1]) if (found := _LAST_NUMBER.search(subject)) else None


def landed_numbers(message: str) -> set[int]:
    """The pull requests that a commit says it lands, as merge bots and people who merge by hand put it."""
    named = {merged_number(message), last_number(subject_of(message)), *map(int, _LANDS.findall(message))}
    return set(filter(None, named))


def title_of(message: str) -> str:
    """The subject; for GitHub's merge commit, the pull request's title under it."""
    return subject_of(message.partition("\n")[2] if _MERGE.match(message) else message)


def bare(title: str) -> str:
    return re.sub(r" ?\(#\d+\)", "", title).strip().lower()


def quoted(title: str) -> str | None:
    """The title that a revert quotes."""
    start, end = title.find('"'), title.rfind('"')
    return title[start + 1 : end] if start < end else None


def is_revert_title(title: str) -> bool:
    return bool(_TITLED.match(title))


def speaks_of_undoing(text: str) -> bool:
    return bool(_UNDOES.search(text))


def tickets(message: str) -> set[int]:
    """Each `(#N)`, except in a revert or a reland, which repeats the title of other people's work."""
    lines = (line for line in message.split("\n") if not (_TITLED.match(line.lstrip("* ")) or _AGAIN.search(line)))
    return {int(number) for line in lines for number in re.findall(rf"\(#{_N}\)", line)}


def references(text: str) -> list[tuple[str, int]]:
    """Each issue or pull request that a text names: its repository, empty if it names none, and its number."""
    return [(repo.lower(), int(number)) for repo, number in _REFERENCE.findall(text)]


def claims(message: str, names: set[str]) -> Iterator[Claim]:
    """What a message says it undoes. `names` are those of its repository."""
    title, merge = title_of(message), _MERGE.match(message)
    for listed in _SHA_LINE.findall(message):
        yield from (Claim("sha", sha, True) for sha in _SHA.findall(listed.lower()))
    for listed in _PULL_LINE.findall(message.partition("\n")[2]):
        yield from (Claim("pull_request", number, not repo or repo in names) for repo, number in references(listed))
    if merge and merge[2]:
        yield Claim("pull_request", int(merge[2]), True)
    if word := _UNDOES.search(title):
        rest = title[word.end() :]
        # In `Revert "Revert "x (#1)" (#2)"` and `Revert "Follow up #1 (#2)"`, only the last number is the target.
        inner, titled = quoted(rest), bool(_TITLED.match(title))
        plain = titled and inner is None and not _UNDOES.search(rest)
        yield from (Claim("sha", sha, False) for sha in _SHA.findall(rest))
        for repo, number in references(rest):
            explicit = (plain and (not repo or repo in names)) or (titled and number == last_number(inner or ""))
            yield Claim("title", number, explicit)
