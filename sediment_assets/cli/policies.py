"""Commands for changing a policy: what it would cost, what it would do to the rows, and the switch."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sediment_assets.cli.console import counted, print_json, print_table, printable
from sediment_assets.cli.options import Json, PolicyName, built, open_store

if TYPE_CHECKING:
    from sediment_assets.engine.generations import BuildRecord
    from sediment_assets.engine.lakehouse.store import Store
    from sediment_assets.engine.publishing.builds import Manifest

app = typer.Typer()
log = logging.getLogger("sediment")
policy_app = typer.Typer(help="List policies, show or store one, or make one active.", no_args_is_help=True)

BUILD_HELP = "A build id, a generation, or a policy (which is built if need be)."
POLICY_HELP = "A TOML file, thorough, sediment-0.6.1, or a stored policy's digest."
_BECAUSE = {"reuse": "{}", "recompute": "changed: {}", "depends": "only if these change: {}"}


def named_build(store: "Store", name: str | None) -> tuple["BuildRecord", "Manifest"]:
    from sediment_assets.engine.lakehouse.policies import find_policy
    from sediment_assets.engine.publishing.builds import find_build
    from sediment_assets.errors import InputError

    if name and (found := find_build(store, name)):
        return found
    try:
        find_policy(store, name)
    except InputError as error:
        raise InputError(f"{name} is no build or generation that `sediment builds` lists, and: {error}") from None
    found = find_build(store, built(store, name, on_loss="warn")[1].build_id)
    assert found
    return found


@app.command()
def plan(policy: PolicyName = None, as_json: Json = False) -> None:
    """Say which steps a build would recompute and which it would reuse, with the mirrors as they are now."""
    from sediment_assets.engine import plans
    from sediment_assets.engine.build import Build
    from sediment_assets.engine.catalog import in_order
    from sediment_assets.engine.lakehouse.policies import find_policy
    from sediment_assets.engine.publishing.publish import finished_build
    from sediment_assets.engine.snapshots import take_snapshot

    store = open_store()
    snapshot = take_snapshot(store, find_policy(store, policy), refresh=False)
    done = finished_build(store, snapshot) is not None
    steps = dict.fromkeys(in_order(), plans.Planned("reuse", [])) if done else plans.plan(Build(store, snapshot))
    if as_json:
        planned = {name: step._asdict() for name, step in steps.items()}
        print_json({"generation": snapshot.generation, "up_to_date": done, "steps": planned})
    elif done:
        print(f"{snapshot.generation} is up to date: a build would reuse everything")
    else:
        rows = (
            (name, action, _BECAUSE[action].format(", ".join(inputs)) if inputs else "")
            for name, (action, inputs) in steps.items()
        )
        print_table(["step", "action", "inputs"], rows)
        print(f"{snapshot.generation}: {counted(Counter(step.action for step in steps.values()))}")


def _pairs(values: dict[str, Any]) -> str:
    return " ".join({f"{name.rpartition('.')[2]}={value}": 0 for name, value in values.items() if value is not None})


def _details(table: str, kinds: dict[str, Any]) -> Iterator[str]:
    for kind, found in kinds.items():
        if found["rows"]:
            yield f"{table}, {found['rows']} {kind} ({counted(found.get('reasons') or found['columns'])})"
        for example in found["examples"]:
            moves = (f"{name}: {old} -> {new}" for name, (old, new) in example.get("columns", {}).items())
            yield f"  {_pairs(example['key'])} ({example.get('reason') or '; '.join(moves)})"


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="A", help=BUILD_HELP)],
    second: Annotated[str, typer.Argument(metavar="B", help="The same.")],
    examples: Annotated[int, typer.Option(min=0, help="How many rows of each kind to show.")] = 3,
    as_json: Json = False,
) -> None:
    """Show the rows that each table gains, loses and changes from A to B, and why."""
    from sediment_assets.explain.diff.builds import differences

    store = open_store()
    sides = {"from": named_build(store, first), "to": named_build(store, second)}
    found = differences(store, sides["from"], sides["to"], examples)
    names = {
        side: {"generation": record.generation, "build_id": record.build_id} for side, (record, _) in sides.items()
    }
    if as_json:
        print_json(names | found)
        return
    print(" ".join(f"{side} build {name['build_id']} of {name['generation']}" for side, name in names.items()))
    counts = ((table, *(kind["rows"] for kind in kinds.values())) for table, kinds in found["tables"].items())
    print_table(["table", "gained", "lost", "changed"], counts)
    for table, kinds in found["tables"].items():
        for line in _details(table, kinds):
            print(printable(line))
    if found["skips"]:
        print_table(["skipped by", "reason", "from", "to"], (skip.values() for skip in found["skips"]))


@policy_app.command("list")
def list_policies(as_json: Json = False) -> None:
    """List the shipped and the stored policies."""
    from sediment_assets.engine.lakehouse.policies import SHIPPED, active_policy, stored_policies
    from sediment_assets.policy.policy import Policy

    store = open_store("stand_in")
    names = {Policy.shipped(name).digest: name for name in SHIPPED}
    digests = dict.fromkeys([*names, *(policy.digest for policy in stored_policies(store).values())])
    active = active_policy(store).digest
    rows = [{"digest": digest, "name": names.get(digest), "active": digest == active} for digest in digests]
    print_json(rows) if as_json else print_table(rows[0], (row.values() for row in rows))


def _toml_lines(section: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in section.items():
        if isinstance(value, dict) and value:
            yield from _toml_lines(value, f"{prefix}{name}.")
        elif value is not None:
            yield f"{prefix}{name} = {json.dumps(value)}"


@policy_app.command()
def show(
    policy: Annotated[str | None, typer.Argument(help=f"{POLICY_HELP} Without it, the active one.")] = None,
    as_json: Json = False,
) -> None:
    """Print a policy with every default filled in, as TOML to start a new one from."""
    from sediment_assets.engine.lakehouse.policies import named_policy

    found = named_policy(open_store("stand_in"), policy)
    document = found.model_dump()
    lines = _toml_lines({"extends": found.extends} | document)
    if found.outdated:
        lines = _toml_lines(document)
        successor = found.as_thorough().digest[:12]
        log.warning("its switches are gone; to start a new policy from its values, show %s", successor)
    print_json(document) if as_json else print(f"# digest {found.digest}", *lines, sep="\n")


@policy_app.command()
def add(policy: Annotated[str, typer.Argument(help="A TOML file.")]) -> None:
    """Store a policy without building it, and print the generation to backfill in the UI."""
    from sediment_assets.engine.generations import Generation
    from sediment_assets.engine.lakehouse.policies import find_policy, remember
    from sediment_assets.engine.publishing.builds import current_revision

    store = open_store("create")
    print(Generation.of(current_revision(store), remember(store, find_policy(store, policy))))


@policy_app.command()
def use(policy: Annotated[str, typer.Argument(help=POLICY_HELP)]) -> None:
    """Make a policy the active one, and fill `current/` from its build. If that build fails, nothing changes."""
    from sediment_assets.engine.lakehouse.policies import activate, active_policy
    from sediment_assets.engine.publishing.current import publish_current

    store = open_store("create")
    earlier = active_policy(store)
    build, record = built(store, policy)
    activate(store, build.snapshot.policy)
    publish_current(store, record)
    print(f"{record.generation} is active, and current/ holds its build {record.build_id}")
    if earlier != build.snapshot.policy:
        print(f"to go back: sediment policy use {earlier.digest[:12]}")
