"""The command that says what became of a call, and why."""

import json
from datetime import datetime
from typing import Annotated, Any

import typer

from sediment_assets.cli.console import print_table, printable
from sediment_assets.cli.options import Json, PolicyName, built, open_store

app = typer.Typer()
SHOWN_ROWS, SHOWN_CHARACTERS = 8, 70


def _cell(column: str, value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 4)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}Z"
    if not isinstance(value, str) or column.endswith(("_id", "confidence")):
        return ", ".join(value) if isinstance(value, list) else value
    if column.endswith("_sha"):
        return value[:10]
    return value if len(value) <= SHOWN_CHARACTERS else f"{value[:SHOWN_CHARACTERS]}..."


def _section(title: str, rows: list[dict[str, Any]], without: str | None = None) -> None:
    if rows:
        columns = [name for name in rows[0] if name != without and any(row[name] is not None for row in rows)]
        more = f" ({SHOWN_ROWS} of {len(rows)}; --json has all)" if len(rows) > SHOWN_ROWS else ""
        print(f"\n{title}{more}")
        print_table(columns, ([_cell(name, row[name]) for name in columns] for row in rows[:SHOWN_ROWS]))


def _arithmetic(label: dict[str, Any]) -> dict[str, Any]:
    if label["confidence"] is None:
        words = ["none: there is no decision and no CI run"]
    else:
        reliability = 1 if label["ci_reliability"] is None else label["ci_reliability"]
        words = [
            f"{label['decision_factor']:.4g} ({label['branch']})",
            f"x {label['ci_factor']:.4g} (CI {label['verdict'] or 'undecided'})",
            f"x {reliability:.4g} (reliability)",
            f"x {label['similarity_factor']:.4g} (attribution)",
            f"= {label['confidence']:.4g}"
            + " (the limit)" * (label["decision_factor"] * label["ci_factor"] > label["confidence"] == 1),
        ]
    return {name: label[name] for name in ("inference_call_id", "commit_sha", "file_path")} | {
        "confidence": " ".join(words)
    }


def _standing(found: dict[str, Any], of_call: bool) -> tuple[str, str]:
    rows = [f"{row['row']} ({row['split']})" if "split" in row else str(row["row"]) for row in found["rows"]]
    listed = ", ".join(rows[:3]) + (f" and {len(rows) - 3} more" if len(rows) > 3 else "")
    reasons = (
        each["reason"]
        + (f" {each['calls']}" if each["calls"] and not of_call else "")
        + (f" ({each['detail']})" if each["detail"] and of_call else "")
        for each in found["reasons"]
    )
    return listed, ", ".join(reasons)


@app.command()
def why(
    name: Annotated[
        str, typer.Argument(metavar="ID", help="A call, session, commit, or pull request as OWNER/NAME#12.")
    ],
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Show the evidence about something, the rows and builds that hold it, and why the other tables do not."""
    from sediment_assets.explain.why.evidence import explain
    from sediment_assets.explain.why.subjects import find_subject

    build, _ = built(open_store(), policy, on_loss="warn")
    told = explain(build, find_subject(build, printable(name.strip())))
    if as_json:
        print(json.dumps(told, default=datetime.isoformat))
        return
    of_call = told["kind"] == "call"
    known = "inference_call_id" if of_call else None
    print(printable(f"{told['kind'].replace('_', ' ')} {told['id']}, in build {told['build_id']}"))
    for table, rows in told["evidence"].items():
        _section(table, rows, known)
    _section("confidence", list(map(_arithmetic, told["confidence"])), known)
    print()
    standings = ((table, *_standing(found, of_call)) for table, found in told["tables"].items())
    print_table(["table", "rows", "why not" if of_call else "calls left out"], standings)
    meanings = {(each["reason"], each["meaning"]) for found in told["tables"].values() for each in found["reasons"]}
    if meanings:
        print()
        print_table(["reason", "meaning"], sorted(meanings))
    _section("builds", [made | {"tables": len(made["tables"])} for made in reversed(told["builds"])])
    _section("bundles", [{"destination": place, "build_id": made} for place, made in told["bundles"].items()])
