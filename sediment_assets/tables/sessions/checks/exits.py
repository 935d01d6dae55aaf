"""What a script's one exit code says of each of its pipelines."""

from sediment_assets.tables.sessions.checks.commands import program
from sediment_assets.tables.sessions.checks.shell import Pipeline

_QUIET = ("cd", "echo", "printf", "pwd", "true", "sleep", "set")
_PASSING_ON = ("head", "tail", "cat", "tee", "wc", "sort")
_ANSWERING = ("grep", "rg", "find", "diff", "test", "[")
"""Their exit code 1 is an answer, which a client may report as a success."""


def _sets(script: list[Pipeline], place: int, option: str) -> bool:
    """Whether `set` has been given such an option before this place."""
    return any(each.words[:1] == ["set"] and option in " ".join(each.words[1:]) for each in script[:place])


def _last_program(pipeline: Pipeline) -> str:
    return "".join(program([pipeline.words, *pipeline.filters][-1])[:1])


def _can_fail(script: list[Pipeline], place: int) -> bool:
    if script[place].filters:
        return _last_program(script[place]) not in _PASSING_ON or _sets(script, place, "o pipefail")
    return _last_program(script[place]) not in _QUIET


def chain(script: list[Pipeline], last: int) -> range:
    """The places up to `last` that only `&&` joins: each runs only if those before it succeeded."""
    return range(next((place for place in range(last, 0, -1) if script[place].after != "&&"), 0), last + 1)


def surely_ran(script: list[Pipeline], place: int) -> bool:
    *before, _ = places = chain(script, place)
    return script[places[0]].after != "||" and not any(_can_fail(script, at) for at in before)


def successes(script: list[Pipeline], exit_code: int | None, ran: list[int]) -> dict[int, bool]:
    """Whether each pipeline succeeded, where that follows from the exit code or from a later one's having run."""
    last, known = chain(script, len(script) - 1), dict[int, bool]()
    passed = [chain(script, place)[:-1] for place in ran]
    if exit_code == 0 and _last_program(script[-1]) not in _ANSWERING:
        passed.append(last)
    for places in filter(None, passed):
        known |= dict.fromkeys(places[1:] if script[places[0]].after == "||" else places, True)
    may_stop_early = _sets(script, last[0], "-e") or any(each.words[:1] == ["exit"] for each in script)
    suspects = [at for at in (range(len(script)) if may_stop_early else last) if _can_fail(script, at)]
    if exit_code and len(suspects := [at for at in suspects if at not in known]) == 1:
        known[suspects[0]] = False
    return known


def own_exit(script: list[Pipeline], place: int, known: dict[int, bool]) -> bool | None:
    """Whether the first command of a pipeline succeeded. A pipe hides that, unless `pipefail` is set."""
    filters, succeeded = script[place].filters, known.get(place)
    reads_all = all(words[:1] in (["tail"], ["tee"], ["cat"]) for words in filters)
    return succeeded if not filters or (_sets(script, place, "o pipefail") and (succeeded or reads_all)) else None
