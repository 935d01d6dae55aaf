"""A trainer's reward function. It reads a finished build, and stores nothing in the lakehouse."""

import codecs
from functools import lru_cache
from os import PathLike, fspath

import polars as pl

from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.errors import InputError
from sediment_assets.export.loading import load
from sediment_assets.facts.suites import Recipe
from sediment_assets.shapes.codec import Row
from sediment_assets.verify.bench import Bench
from sediment_assets.verify.scoring import Exam, Grade
from sediment_resources.settings import Settings


def verification_of(store: Store, verification_id: str) -> Row:
    """The `mirror` and the `recipe` that a task was verified with. Its row has them only as redaction left them."""
    facts = store.facts().visible("verifications").filter(verification_id=verification_id)
    if (found := facts.select("mirror", "recipe").collect()).is_empty():
        raise InputError(f"the verification {verification_id} is quarantined or gone; run `sediment build`")
    return found.row(0, named=True)


def exam_of(store: Store, tasks: pl.DataFrame, task_id: str) -> Exam:
    if (found := tasks.filter(task_id=task_id)).is_empty():
        raise InputError(f"no task has the id {task_id}; `sediment show verified_tasks` lists them")
    task = found.row(0, named=True)
    fact = verification_of(store, task["metadata"]["verification_id"])
    bench, recipe = Bench.of(store, fact["mirror"]), Recipe(**fact["recipe"])
    return Exam(bench, task["base_commit"], task["commit"], recipe, task["FAIL_TO_PASS"], task["PASS_TO_PASS"])


def as_patch(given: str | bytes) -> bytes:
    """As git takes it: in UTF-8 without a mark, with LF if its headers have CRLF, and with an end to its last line."""
    patch = (given.encode(errors="replace") if isinstance(given, str) else given).removeprefix(codecs.BOM_UTF8)
    if patch.partition(b"\n")[0].endswith(b"\r"):
        patch = patch.replace(b"\r\n", b"\n")
    return patch if patch.endswith(b"\n") else patch + b"\n"


@lru_cache(4096)
def _exam(task_id: str, build: str | None, lakehouse: str, settings: str) -> Exam:
    """`settings` only keeps apart the calls between which they changed."""
    rows = load("verified_tasks", build=build, lakehouse=lakehouse)
    return exam_of(rows.store, rows.frame(), task_id)


def grade(
    task_id: str,
    patch: str | bytes,
    *,
    quick: bool = False,
    build: str | None = None,
    lakehouse: str | PathLike[str] | None = None,
) -> Grade:
    """Score a unified diff against a task's base commit, in the sandbox. Threads and processes may call it at once."""
    settings = Settings()
    exam = _exam(task_id, build, fspath(lakehouse or settings.lakehouse), settings.model_dump_json())
    return exam.grade(as_patch(patch), quick=quick)
