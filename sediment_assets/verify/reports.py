"""Read a JUnit XML report, and give each test the id that its runner knows it by.

Exported tasks carry this file, so it uses the standard library alone.
"""

from collections.abc import Collection, Iterator
from typing import Literal
from xml.etree.ElementTree import Element, fromstring

Verdict = Literal["passed", "skipped", "failed"]
_WORST_LAST = ("passed", "skipped", "failed")


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def _modules(paths: Collection[str]) -> dict[str, str]:
    """Python files by their dotted names, from the root or else from any folder that pytest may take for it."""
    files = [(path[:-3].split("/"), path) for path in sorted(paths, reverse=True) if path.endswith(".py")]
    below = {".".join(parts[start:]): path for parts, path in files for start in range(1, len(parts))}
    return below | {".".join(parts): path for parts, path in files}


def _cases(suite: Element, groups: tuple[str, ...] = ()) -> Iterator[tuple[Element, tuple[str, ...]]]:
    yield from ((case, groups) for case in suite.findall("testcase"))
    for inner in suite.findall("testsuite"):
        yield from _cases(inner, (*groups, inner.get("name", "")))


def _id(case: Element, groups: tuple[str, ...], paths: Collection[str], modules: dict[str, str]) -> str:
    """A node id for pytest. Otherwise `file::group > name`, as far as the report tells."""
    name, owner, stated = case.get("name", "").strip(), case.get("classname", ""), case.get("file", "")
    if name in paths:
        return name
    if file := next((each for each in (stated, owner, *groups) if each in paths and not each.endswith(".py")), None):
        return f"{file}::" + " > ".join([*(groups[groups.index(file) + 1 :] if file in groups else groups[1:]), name])
    parts = (owner or name).split(".")  # pytest reports a file that it could not load by its dotted name alone
    for end in range(len(parts), 0, -1):
        if (file := modules.get(".".join(parts[:end]))) and owner != "test":
            return "::".join([file, *parts[end:], *([name] if owner else [])])
    return " > ".join([*groups, name]) if owner in ("", "test") else f"{owner}::{name}"  # node calls each class `test`


def read_report(xml: bytes, paths: Collection[str], root: str) -> dict[str, Verdict]:
    """`paths` are the files of the copy at `root`. Of tests that share an id, the worst counts."""
    report, modules = fromstring(xml.replace(f"{root}/".encode(), b"")), _modules(paths)
    verdicts: dict[str, Verdict] = {}
    for case, groups in _cases(report):
        marks = {child.tag for child in case}
        verdict: Verdict = "skipped" if "skipped" in marks else "failed" if marks & {"failure", "error"} else "passed"
        test_id = _id(case, groups, paths, modules)
        verdicts[test_id] = max(verdict, verdicts.get(test_id, verdict), key=_WORST_LAST.index)
    return verdicts
