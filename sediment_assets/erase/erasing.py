"""The stages of an erasure. Its record is stored first, and each stage can be run again, so a kill loses nothing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from filelock import FileLock

from sediment_assets.engine.lakehouse.damage import refuse_damage
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import builds_table
from sediment_assets.engine.publishing.exports import ExportRecord, exports_table
from sediment_assets.engine.publishing.standing import mark_all
from sediment_assets.engine.quarantine.erasures import FOLDER, all_erasures, drop_derived, key_of
from sediment_assets.erase.inbox import drop_deliveries
from sediment_assets.erase.logs import scrub_logs
from sediment_assets.erase.memories import forget, with_documents
from sediment_assets.erase.published import drop_bundles, with_holders, withdraw
from sediment_assets.erase.reach import fault_in_names, sessions_of, text_reach, whole_reach
from sediment_assets.erase.rewriting import mask, rewrite_facts
from sediment_assets.erase.subjects import Subject, earlier_one, record_for
from sediment_assets.errors import InputError
from sediment_assets.facts.catalog import STORED
from sediment_assets.facts.erasures import Erasure, Reach, person_hash, texts_of
from sediment_assets.facts.records import Line, Record
from sediment_assets.ingest.intake import Intake
from sediment_assets.redaction.fingerprints import Texts
from sediment_assets.sync.inbox import receive
from sediment_resources.purging import purge

log = logging.getLogger("sediment")


def _key(erasure: Erasure) -> str:
    return f"{FOLDER}/{erasure.number:06}.json"


@dataclass
class Work:
    """An erasure under way. It needs only its record; knowing the `subject` makes it quicker."""

    store: Store
    erasure: Erasure
    subject: Subject | None = None
    _planned_at: Any = None

    @cached_property
    def texts(self) -> Texts:
        return Texts(self.subject.texts) if self.subject else texts_of([self.erasure], key_of(self.store))

    def is_person(self, user_id: str) -> bool:
        if self.erasure.kind != "user":
            return False
        if self.subject:
            return self.subject.name.lower() == user_id.lower()
        return person_hash(self.erasure.hasher(key_of(self.store)), user_id) == self.erasure.subject

    def _state(self) -> Any:
        versions = self.store.fact_versions() | {"quarantine_records": 0}
        return versions, builds_table(self.store).open().version()

    def plan(self) -> Reach:
        """Work out what it touches, unless nothing has changed since that was done. This writes nothing."""
        if (state := self._state()) != self._planned_at:
            log.info("looking for it")
            facts, kind, named = self.store.facts(), self.erasure.kind, [str(self.erasure.subject)]
            if kind == "text":
                reach = text_reach(facts, self.texts)
            else:
                sessions = sessions_of(facts, self.is_person) if kind == "user" else named * (kind == "session")
                reach = whole_reach(facts, sessions, named * (kind == "call"), self.is_person)
            reach = with_documents(self.store.settings, with_holders(self.store, reach, self.texts), self.texts)
            self.erasure.reach, self._planned_at = reach, state
        return self.erasure.reach

    def record(self) -> None:
        document = self.erasure.model_dump(mode="json")
        if self.store.objects.claim_json(_key(self.erasure), document) != document:
            raise InputError("another erasure began meanwhile; run the command again once that is done")

    def _save(self, **changes: Any) -> None:
        self.erasure = self.erasure.model_copy(update=changes)
        self.store.objects.put_json(_key(self.erasure), self.erasure.model_dump(mode="json"))

    def _log(self) -> int:
        """This starts a new generation, and so stops the builds that are under way."""
        erasure, intake = self.erasure, Intake(self.store)
        order = {"quarantine_id": f"erasure:{erasure.salt[:8]}:{erasure.number}", "fact_table": "erasure"}
        order |= {"fact_id": erasure.name, "action": "erase", "reason": erasure.reason}
        intake.add("the command line", [Record("quarantine_records", order, Line(1, b""))])
        intake.flush()
        logged = self.store.table("quarantine_records").scan().filter(quarantine_id=order["quarantine_id"])
        return int(logged.collect()["revision"][0])

    def _fence(self) -> None:
        """From here on, whatever lands was screened by the record as it stands."""
        for name in STORED:
            self.store.table(name).fence()

    def _settle(self) -> None:
        """Fix what it stands for. Facts may have landed since the first look."""
        self._save(revision=self._log())
        self._fence()
        first = self.erasure.reach
        changed = self.plan() != first
        self._save(stage="planned")
        if changed:
            self._fence()

    def _mask_notes(self) -> None:
        """What users wrote beside the facts: notes on pins, options of exports, and the reasons of erasures."""
        if not self.texts:
            return
        objects = self.store.objects
        for folder, field in (("pins", "note"), (FOLDER, "reason")):
            for key in objects.keys(folder):
                if self.texts.found_in((document := objects.get_json(key))[field]):
                    objects.put_json(key, document | {field: self.texts.masked(document[field])})
        if objects.keys((exports := exports_table(self.store)).path):
            mask(exports, ExportRecord, self.texts)
            purge(exports)

    def finish(self) -> Erasure:
        if self.erasure.stage == "recorded":
            self._settle()
        store, reach, texts = self.store, self.erasure.reach, self.texts
        names = [*reach.touched, *([self.subject.name] if self.subject else ())]
        stages: dict[str, Callable[[], object]] = {
            "current/": lambda: withdraw(store, reach, texts),
            "the facts": lambda: rewrite_facts(store, reach, texts, self.is_person),
            "the inbox": lambda: drop_deliveries(store, reach, texts, self.is_person),
            "the bundles": lambda: drop_bundles(store, reach),
            "the memory store": lambda: forget(store.settings, reach, texts),
            "Dagster's logs": lambda: scrub_logs(store, names, texts),
            "the notes": self._mask_notes,
            "the builds": lambda: drop_derived(store, self.erasure),
        }
        for name, stage in stages.items():
            log.info("erasing it from %s", name)
            stage()
        mark_all(store)
        purge(builds_table(store))
        store.forget_indexes()
        self._save(stage="done")
        return self.erasure

    def repeat(self) -> Erasure:
        """Clear again what ingest does not screen: others write there, and a build that it overtook may have died."""
        self.erasure.reach = reach = with_documents(self.store.settings, self.erasure.reach, self.texts)
        drop_bundles(self.store, reach.model_copy(update={"bundles": []}))
        forget(self.store.settings, reach, self.texts)
        scrub_logs(self.store, reach.touched, self.texts)
        drop_derived(self.store, self.erasure)
        return self.erasure


def _is_empty(reach: Reach) -> bool:
    return not (reach.facts or reach.builds or reach.documents)


def planned(store: Store, subject: Subject, reason: str) -> Work:
    refuse_damage(store)
    for fault in fault_in_names(store.facts(), subject.texts).values() if subject.texts else ():
        raise InputError(f"the text cannot be erased: {fault}")
    (work := Work(store, record_for(store, subject, reason), subject)).plan()
    return work


def finish_all(store: Store, subject: Subject | None = None, asked: Erasure | None = None) -> list[Erasure]:
    """Finish the erasures that were killed. `subject` is what `asked` is the record of."""
    same = earlier_one(store, asked) if asked else None
    unfinished = (erasure for erasure in all_erasures(store) if erasure.stage != "done")
    exact = subject if same and asked and same.texts == asked.texts else None
    return [Work(store, erasure, exact if erasure == same else None).finish() for erasure in unfinished]


def erase(store: Store, subject: Subject | None, reason: str = "", *, ahead: bool = False) -> list[Erasure]:
    """Erase it, after any erasure that was left unfinished. Gives those that were done now or cover it already."""
    with FileLock(store.local_folder / ".erasure.lock"):
        asked = subject and record_for(store, subject, reason)
        done = finish_all(store, subject, asked)
        if not (subject and asked) or (earlier := earlier_one(store, asked)) in done:
            return done
        receive(store)
        work = planned(store, subject, reason)
        if earlier and not (work.erasure.reach.facts or work.erasure.reach.builds):
            return [*done, Work(store, earlier, subject).repeat()]
        if _is_empty(work.erasure.reach) and not ahead:
            raise InputError("nothing that is stored holds it; check it, or keep it out from now on with --ahead")
        work.record()
        return [*done, work.finish()]
