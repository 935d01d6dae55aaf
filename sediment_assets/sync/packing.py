"""Put what is new in the opted-in repositories' transcripts into the outbox."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sediment_assets.facts.readings import EDITION
from sediment_assets.facts.records import Ignored, Reading, Record, Unreadable
from sediment_assets.ingest.discovery import AgentFile, agent_files, agent_folders
from sediment_assets.ingest.files import open_source
from sediment_assets.ingest.importing import with_links
from sediment_assets.ingest.readers import outside_readers
from sediment_assets.ingest.unread import states_of
from sediment_assets.shapes.text import content_hash, fingerprint
from sediment_assets.sources.formats import open_reader
from sediment_assets.sync.choices import Choice
from sediment_assets.sync.deliveries import Parcel
from sediment_assets.sync.ledger import Ledger, Waiting
from sediment_assets.sync.news import stamp
from sediment_assets.sync.verdicts import Going, Judge, Verdict, sorted_out
from sediment_resources.settings import Settings

log = logging.getLogger("sediment")


def _readings(transcript: AgentFile, going: Going, staying: set[str]) -> Iterator[Reading]:
    """A fork of a session that stays here goes without the history that it only points to."""
    source = open_source(transcript.file)
    guarded = replace(source, neighbours=lambda: [each for each in source.neighbours() if each.name not in staying])
    if isinstance(readings := open_reader(guarded, outside_readers(*Settings().readers)), str):
        log.warning("%s gave nothing: %s", source.name, readings)
        return iter(())
    for choice in going.linked:
        readings = with_links(readings, choice._asdict(), set())
    return readings


def _digests(readings: Iterator[Reading], lakehouse: str) -> Iterator[tuple[str, Record | Unreadable]]:
    """A reading has another digest once it has grown, and for another lakehouse or edition of the readers."""
    hashed = cache(content_hash)

    def short(value: Any) -> Any:
        is_messages = isinstance(value, list) and all(isinstance(item, bytes) for item in value)
        return b"".join(map(hashed, value)).hex() if is_messages else value

    for reading in readings:
        if isinstance(reading, Record):
            said: Any = reading.table, [(name, short(v)) for name, v in reading.fields.items()], reading.source_lines
        elif isinstance(reading, Ignored):
            continue
        else:
            said = reading
        yield content_hash(ascii([lakehouse, EDITION, said])).hex()[:20], reading


def _judged(ledger: Ledger, judge: Judge, listed: dict[str, AgentFile], states: dict[str, Any]) -> dict[str, Verdict]:
    """Only the files that changed are opened, unless the opted-in clones have."""
    if is_stale := ledger.note("clones") != list(judge.clones):
        ledger.keep_verdicts(listed)
    verdicts = {name: Verdict(*stored) for name, stored in ledger.verdicts().items()}
    for number, (name, transcript) in enumerate(listed.items(), 1):
        if is_stale or name not in verdicts or verdicts[name].state != states[name]:
            log.info("looking at transcript %d of %d", number, len(listed))
            verdicts[name] = judge.verdict(transcript, states[name], verdicts.get(name))
            ledger.set_verdict(name, verdicts[name])
    ledger.set_note("clones", list(judge.clones))
    return verdicts


def _pack(ledger: Ledger, judge: Judge, transcript: AgentFile, verdict: Verdict, going: Going, held: set[str]) -> None:
    name = transcript.file.name
    parcel, digests, state = Parcel(name), ledger.digests(name), _packed_state(verdict, going)
    for digest, reading in _digests(_readings(transcript, going, held), going.linked[0].lakehouse):
        if isinstance(reading, Unreadable) and reading.reason == "unreadable_file":
            state = None  # so it is tried again
        if digest not in digests and (bad := parcel.add(reading)):
            log.warning("%s, line %d: %s", name, bad.line.number, bad.detail)
        digests.add(digest)
    if states_of([transcript.file])[name] != verdict.state:  # it grew meanwhile, perhaps in another folder
        now = judge.verdict(transcript, None, verdict)
        if now.strays or not {*now.worked.values(), *now.edited}.issubset(going.clones):
            return
    if parcel.records:
        content, redactions = parcel.sealed()
        key, counts = f"{hashlib.sha256(content).hexdigest()[:32]}.jsonl.gz", (parcel.calls, parcel.records, redactions)
        ledger.put(Waiting(key, name, transcript.reader.name, going.clones, *counts, len(content)), content)
    ledger.set_packed(name, state, digests)
    ledger.commit()


def _packed_state(verdict: Verdict, going: Going) -> str | None:
    return fingerprint(verdict.state, [(c.host, c.repo, c.lakehouse) for c in going.linked], EDITION)


def pack_news(ledger: Ledger, choices: list[Choice], ended: str | None) -> None:
    """`ended` is a transcript whose session is known to be over, though it was just written."""
    places, judge = agent_folders(), Judge(choices)
    folders = [str(folder) for folder, _ in places]
    before, over = stamp(folders, choices), ended and str(Path(ended).resolve())
    listed = {each.file.name: each for each in agent_files(places)}
    if over in listed:
        listed[over] = listed[over]._replace(file=replace(listed[over].file, named=True))
    verdicts = _judged(ledger, judge, listed, states_of(each.file for each in listed.values()))
    going, held = sorted_out(verdicts, [choice for choice in choices if choice.path in judge.clones])
    ledger.set_note("held", {name: why for name, why in held.items() if name in listed})
    packed, staying = ledger.packed_states(), listed.keys() - going.keys()
    due = [name for name in listed if name in going and packed.get(name) != _packed_state(verdicts[name], going[name])]
    for number, name in enumerate(due, 1):
        log.info("packing transcript %d of %d", number, len(due))
        _pack(ledger, judge, listed[name], verdicts[name], going[name], staying)
    is_whole = len(judge.clones) == len(choices) and all(map(ledger.packed_states().get, due))
    ledger.set_note("seen", {"folders": folders, "stamp": before} if is_whole else None)
    ledger.commit()
