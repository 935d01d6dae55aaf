"""Fill a lakehouse in the working folder as a user would, and note what it gives. Run by the release's own Python."""

import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

from sediment_assets import load
from sediment_assets.cli import main
from sediment_assets.demo import story
from sediment_assets.demo.organisation import Organisation, said

OWN_POLICY = """
schema_version = 1
attribution = { whole_pushes = true, jaccard = { min_similarity = 0.55 } }
split = { eval_fraction = 0.25 }
survival = { lookback_days = 30, decisions_by_file = false }
ci = { by_workflow = true }
rewards = { reverted = -0.5, skip_reverted = true }
"""
BAD_LINE = '{"note": "postgres://app:hunter2swordfish@db/shop of jo@corp.example.org at 203.0.113.9", \n'


def sediment(*args, codes=(0,)):
    with redirect_stdout(out := io.StringIO()):
        try:
            main([str(arg) for arg in args])
        except SystemExit as ended:
            assert ended.code in codes, args
    return [json.loads(line) for line in out.getvalue().split("\n") if line] if "--json" in args else None


def fill(case):
    story.tell(org := Organisation(Path("org").absolute(), "local"))
    if case == "import":
        clone, transcript = story._worked_on_a_laptop(org)
        sediment("import", clone, "--transcripts", transcript)
    sediment("ingest", org.write())
    Path("lakehouse/local-remotes.json").write_text(json.dumps(org.local_remotes))
    Path("own.toml").write_text(OWN_POLICY)
    if case in ("default", "own"):
        sediment("policy", "use", "default" if case == "default" else "own.toml")
    [build] = sediment("build", "--json")
    sediment("pin", "--note", "the first model")
    sediment("derive", "--out", "bundle")
    sediment("export", "sft", "--from", "bundle", "--out", "exported")

    org.call("later", [said("user", "Hello.")], said("assistant", "Hello."))
    hidden = org.call("hidden", [said("user", "A private matter.")], said("assistant", "Noted."))["inference_call_id"]
    with (org.write() / "pushes.jsonl").open("a") as pushes:
        pushes.write(BAD_LINE)
    sediment("ingest", "org/facts", codes=(0, 1))
    sediment("quarantine", "inference_calls", hidden, "--reason", "private")

    frames = {name: load(name, build=build["build_id"]).frame() for name in build["tables"]}
    for name, frame in frames.items():
        frame.write_ipc(f"{name}.arrow")
    [counts] = sediment("facts", "--json")
    return {
        "build": build,
        "facts": {name: sediment("show", name, "--json") for name, count in counts.items() if count},
        "log": sediment("quarantine-log", "--all", "--json"),
        "policy": sediment("policy", "show", "--json")[0],
        "digest": next(row["digest"] for row in sediment("policy", "list", "--json")[0] if row["active"]),
    }


if __name__ == "__main__":
    Path("noted.json").write_text(json.dumps(fill(sys.argv[1])))
