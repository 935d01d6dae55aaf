"""The folders and people that a lakehouse knows, and that its rows must not name."""

import json
from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.services import History, Mirrors
from sediment_assets.engine.table import step
from sediment_assets.facts.messages import Messages
from sediment_assets.frames import attach
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.redaction.addresses import FULL_NAME
from sediment_assets.redaction.folders import Path, outermost, owner_of, parts_of, work_folders
from sediment_assets.redaction.people import full_names, handles, own_branches
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape
from sediment_assets.sources.vocabulary import STATED_BRANCH, STATED_FOLDER

BATCH = 2000
OPENING_MESSAGES = 4


class Workplace(Shape):
    """As JSON spells them."""

    session_id: str
    folder: str | None
    branch: str | None


def _stated(sessions: pl.Series, texts: list[str]) -> pl.DataFrame:
    text = pl.lit(pl.Series(texts, dtype=pl.String)).str
    return sessions.to_frame().with_columns(folder=text.extract(STATED_FOLDER), branch=text.extract(STATED_BRANCH))


@step(Workplace, scope="session")
def session_workplaces(
    inference_calls: pl.DataFrame, messages: Messages, policy: RedactionPolicy | None
) -> pl.DataFrame:
    """The folders and branches of each session. A transcript's reader records them; else its prompts open with them."""
    if not (policy and policy.home_names):
        return schema_of(Workplace).to_frame()
    found, read = [schema_of(Workplace).to_frame()], pl.col("gateway_provider") == "unknown"
    for calls in inference_calls.select("session_id", "raw", "gateway_provider").filter(read).iter_slices(BATCH):
        found.append(_stated(calls["session_id"], messages.payloads(calls["raw"].list.head(1))).unique())
    opening = inference_calls.select("session_id", hash=pl.col("input_messages").list.head(OPENING_MESSAGES))
    opening = opening.join(pl.concat(found).drop_nulls("folder"), on="session_id", how="anti")
    for batch in opening.explode("hash").drop_nulls().unique().iter_slices(BATCH):
        texts = messages.texts(batch["hash"])
        found.append(_stated(batch["session_id"], [texts[digest] for digest in batch["hash"]]).drop_nulls("folder"))
    return pl.concat(found).unique().sort(pl.all())


class Author(Shape):
    name: str
    address: str


@step(Author, scope="org")
def mirror_authors(mirrors: Mirrors, history: History, policy: RedactionPolicy | None) -> pl.DataFrame:
    """Everyone who wrote, committed or signed a commit."""
    keys = mirrors.filter("mirrored")["repository"] if policy and policy.home_names else ()
    found = {author for key in keys for author in history.authors(key)}
    return pl.DataFrame(sorted(found), schema_of(Author), orient="row")


class PrivateTerm(Shape):
    kind: str
    term: str
    stand_in: str | None


def _read(spelled: str) -> str:
    return str(json.loads(f'"{spelled}"')).encode(errors="replace").decode().strip()


def _folders(workplaces: pl.DataFrame, session_repositories: pl.DataFrame) -> dict[Path, str]:
    """A folder of no known repository keeps its own name."""
    repos = session_repositories.group_by("session_id").agg(pl.min("repo"))
    sessions = workplaces.drop_nulls("folder").group_by("session_id").agg(pl.col("folder").sort())
    named, unnamed = defaultdict[str, set[Path]](set), set[Path]()
    for folders, repo in attach(sessions, repos, "session_id").select("folder", "repo").unique().iter_rows():
        paths = outermost(parts_of(_read(folder)) for folder in folders)
        (unnamed if repo is None else named[repo.rpartition("/")[2]]).update(paths)
    known = work_folders(named)
    return {path: path[-1] for path in outermost({*unnamed, *known}) & unnamed} | known


def _people(workplaces: pl.DataFrame, authors: pl.DataFrame) -> Iterator[tuple[str, str, str | None]]:
    folders, branches = ({*map(_read, workplaces[name].drop_nulls().unique())} for name in ("folder", "branch"))
    accounts = {*filter(None, (owner_of(parts_of(folder)) for folder in folders))}
    names, addresses = {*authors["name"]}, {*authors["address"]}
    known = handles(accounts, names, addresses, branches)
    yield from (("address", address, None) for address in addresses)
    yield from (("phrase", name, FULL_NAME) for name in full_names(names | accounts))
    yield from (("phrase", *renamed) for renamed in own_branches(branches, known).items())
    yield from ((reach, handle, None) for handle, reach in known.items())


@step(PrivateTerm, scope="org")
def private_terms(
    session_workplaces: pl.DataFrame, mirror_authors: pl.DataFrame, session_repositories: pl.DataFrame
) -> pl.DataFrame:
    """Each work folder, address and name that rows give a stand-in for."""
    folders = [
        ("folder", "/" + "/".join(path), name)
        for path, name in _folders(session_workplaces, session_repositories).items()
    ]
    return pl.DataFrame(
        [*folders, *_people(session_workplaces, mirror_authors)], schema_of(PrivateTerm), orient="row"
    ).sort(pl.all())


@step(PrivateTerm, scope="org")
def private_addresses(private_terms: pl.DataFrame) -> pl.DataFrame:
    """The only terms that are replaced in a patch. Unlike folders and branches, they seldom change."""
    return private_terms.filter(kind="address")
