"""What leaves a laptop, and when."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.sync import packing
from sediment_assets.sync.inbox import receive
from sediment_resources.settings import Settings
from tests.sources.agents import AGENTS
from tests.sources.examples import Rollout, jsonl
from tests.sync.laptops import ORIGIN, TOKEN, delivered


def names(rows):
    return sorted(row["transcript"].rpartition("/")[2].removesuffix(".jsonl") for row in rows)


def calls(ran, which="delivered"):
    return [row["calls"] for row in ran.json[which]]


def test_only_the_sessions_of_opted_in_repositories_leave(laptop, lake, sediment):
    diary, second = laptop.repository("diary"), laptop.repository("second", ORIGIN)
    nested = laptop.repository("shop/vendor", "https://example.test/other/vendor")
    laptop.shop.git("worktree", "add", "--quiet", str(tree := laptop.home / "tree"))
    folders = {"own": None, "tree": tree, "second": second.path, "below": laptop.shop.path / "docs"}
    folders |= {"private_diary": diary.path, "private_nested": nested.path, "private_home": laptop.home}
    folders |= {"private_gone": laptop.home / "gone", "private_alike": f"{laptop.shop.path}-notes"}
    sessions = {name: laptop.session(name, folder) for name, folder in folders.items()}
    sessions["private_home"].edit("src/shop/a.py", "", "a = 1")
    sessions["own"].edit("../../scratch.txt", "", "a note")
    (both := laptop.session("private_edit")).edit("../diary/a.py", "", "a = 1")
    (moved := laptop.session("private_move")).cwd = str(diary.path)
    moved.user("Now the diary.")
    (helper := Transcript("private_diary", cwd=str(laptop.shop.path), agent_id="a1")).user("Look.")
    helper.assistant("Seen.")
    laptop.save(helper, "private_diary/subagents/agent-a1")
    for session in (*sessions.values(), both, moved):
        laptop.save(session)
    ran = sediment("sync", "--json").json
    assert names(ran["delivered"]) == ["below", "own", "second", "tree"]
    assert "private" not in delivered(lake.store)
    held = {name.rpartition("/")[2]: why for name, why in ran["held"].items()}
    assert held["private_move.jsonl"] == f"it also worked in {diary.path}"
    assert len(held) == 5


@pytest.mark.parametrize("private", [True, False])
def test_a_fork_brings_no_history_from_another_folder(laptop, lake, sediment, private):
    (parent := Rollout(str(laptop.repository("diary").path if private else laptop.shop.path))).user("dear diary")
    parent.say("noted")
    later = parent.now + timedelta(hours=1)
    pointing, copying = Rollout(str(laptop.shop.path), later), Rollout(str(laptop.shop.path), later, parent)
    pointing.lines[0]["payload"]["history_base"] = {"thread_id": parent.id, "end_ordinal_exclusive": len(parent.lines)}
    copying.id = copying.lines[0]["payload"]["id"] = "copying"
    for thread in (pointing, copying):
        thread.user("go on")
        thread.say("gone on")
    for thread in (parent, pointing, copying):
        laptop.save(thread)
    assert len(calls(sediment("sync", "--json"))) == (1 if private else 3)
    assert delivered(lake.store).count("dear diary") == (0 if private else 3)


def test_a_session_that_moves_on_while_it_is_packed_stays(laptop, lake, sediment, monkeypatch):
    laptop.save(session := laptop.session("one"))
    session.cwd, sorted_out = str(laptop.repository("diary").path), packing.sorted_out
    session.user("dear diary")
    session.assistant("Noted.")
    monkeypatch.setattr(packing, "sorted_out", lambda *given: laptop.save(session) and sorted_out(*given))
    assert calls(sediment("sync", "--json")) == []


def test_another_repository_in_an_opted_in_folder_is_not_opted_in(laptop, sediment):
    laptop.shop.git("remote", "set-url", "origin", "https://example.test/ada/diary")
    laptop.save(laptop.session("one"))
    ran = sediment("sync", "--json")
    assert (calls(ran), "no longer holds acme/shop" in ran.err) == ([], True)


def test_each_repository_has_its_own_lakehouse_whatever_the_environment_says(laptop, lake, sediment, tmp_path):
    other, site = Store(Settings(lakehouse=str(tmp_path / "other"))), laptop.repository("site")
    site.git("config", "user.email", "Ada@Example.test")
    assert sediment("sync", "add", site.path, "--to", other.objects.root).code == 0
    (both := laptop.session("both")).edit("../site/a.py", "", "a = 1")
    for session in (laptop.session("cart"), laptop.session("page", site.path), both):
        laptop.save(session)
    assert list(sediment("sync", "--json").json["held"].values()) == ["its repositories go to different lakehouses"]
    sent = [[word in delivered(store) for word in ("Write cart", "Write page")] for store in (lake.store, other)]
    assert sent == [[True, False], [False, True]]
    assert other.objects.keys("inbox")[0].startswith("inbox/ada@example.test/")


def test_secrets_are_removed_on_the_laptop(laptop, lake, sediment):
    session, echoed = laptop.session("one"), "plain9echoed7Key3zzQx1"
    session.user(f"Use {TOKEN}.")
    session.run(f"GH={TOKEN} gh api user", f"\x1b[32m{TOKEN}\x1b[0m")
    session.edit("settings.py", "token = None", f"token = '{TOKEN}'")
    session.assistant(tool := session.tool("Write", file_path=f"{session.cwd}/a.py", content=TOKEN))
    session.refuse(tool, f"not {TOKEN}")
    session.assistant(tool := session.tool("Login", api_key=echoed))
    session.result(tool, f"logged in with\n{echoed}")
    session.assistant("Done.")
    file = laptop.save(session)
    file.write_bytes(file.read_bytes() + f'{{"type": "user", "cut short {TOKEN}\n'.encode())
    ran = sediment("sync", "--json")
    assert ran.json["delivered"][0]["redactions"] >= 8
    assert f"one.jsonl, line {len(session.lines) + 1}" in ran.err
    assert [secret for secret in (TOKEN, echoed, "cut short ") if secret in delivered(lake.store)] == []
    assert receive(lake.store)[0].rejected == {"unreadable_transcript": 1}


def test_only_what_is_new_goes_and_a_dry_run_sends_nothing(laptop, lake, sediment):
    laptop.save(session := laptop.session("one"))
    assert "one.jsonl" in sediment("sync", "--dry-run").out
    assert (calls(sediment("sync", "--dry-run", "--json"), "waiting"), delivered(lake.store)) == ([2], "")
    assert calls(sediment("sync", "--json")) == [2]
    assert sediment("sync").out == "nothing is new\n"
    laptop.save(session)
    assert calls(sediment("sync", "--json")) == []
    session.user("More.")
    session.assistant("More done.")
    laptop.save(session)
    assert calls(sediment("sync", "--json")) == [1]
    assert calls(sediment("sync", "--again", "--json")) == [3]
    summary, _ = receive(lake.store)
    assert (summary.stored["inference_calls"], summary.redelivered["inference_calls"]) == (3, 3)


def test_the_last_response_waits_until_its_session_has_ended(laptop, sediment):
    (session := Transcript("live", cwd=str(laptop.shop.path), now=datetime.now(UTC))).user("Go.")
    session.assistant("Going.")
    file = laptop.save(session)
    assert sum(calls(sediment("sync", "--json"))) == 0
    assert calls(sediment("sync", "--json", f"--ended={file}")) == [1]


def test_offline_it_loses_nothing_though_the_transcript_and_its_work_tree_go(laptop, lake, sediment, tmp_path):
    laptop.shop.git("worktree", "add", "--quiet", str(tree := laptop.home / "tree"))
    laptop.save(session := laptop.session("one", tree))
    away = (tmp_path / "lakehouse").rename(tmp_path / "away")
    offline = sediment("sync")
    assert (offline.code, "nothing is lost" in offline.err, (tmp_path / "lakehouse").exists()) == (1, True, False)
    shutil.rmtree(tree)
    laptop.shop.git("worktree", "prune")
    session.assistant("And a last word.")
    file = laptop.save(session)
    assert sediment("sync").code == 1
    file.unlink()
    assert sediment("sync", "status").out.split("inbox/ada")[1].split()[0] == "2"
    away.rename(tmp_path / "lakehouse")
    assert calls(sediment("sync", "--json")) == [2, 1]


def test_opting_out_drops_what_waits_and_opting_in_finds_old_sessions(laptop, lake, sediment, tmp_path):
    site = laptop.repository("site")
    for session in (laptop.session("cart"), laptop.session("page", site.path)):
        laptop.save(session)
    away = (tmp_path / "lakehouse").rename(tmp_path / "away")
    assert sediment("sync").code == 1
    away.rename(tmp_path / "lakehouse")
    assert sediment("sync", "remove", "acme/shop").code == 0
    assert "no repository is opted in" in sediment("sync").err
    for repository, name in ((site, "page"), (laptop.shop, "cart")):
        assert sediment("sync", "add", repository.path, "--as", "ada").code == 0
        assert names(sediment("sync", "--json").json["delivered"]) == [name]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--as", "../bob"], "cannot name a sender"), ([], "no user.email"), (["--to", "nowhere"], "is not a lakehouse")],
)
def test_an_opt_in_that_cannot_work_is_refused(laptop, sediment, options, cause):
    ran = sediment("sync", "add", laptop.shop.path, *options)
    assert (ran.code, cause in ran.err) == (1, True)


def test_with_nothing_new_no_reader_is_loaded(laptop, sediment):
    laptop.save(laptop.session("one"))
    assert calls(sediment("sync", "--json")) == [2]
    script = (
        "import json, sys; from sediment_assets.sync.sending import sync; sync(); print(json.dumps([*sys.modules]))"
    )
    loaded = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert {"polars", "git", "boto3", "dagster"}.isdisjoint(loaded)


@pytest.mark.parametrize(("parents_folder", "sent"), [("--shop--", 1), ("--diary--", 0)])
def test_another_agents_fork_goes_only_if_its_parent_worked_here_too(laptop, sediment, parents_folder, sent):
    (folder := laptop.home / ".pi/agent/sessions/--shop--").mkdir(parents=True)
    header, *entries = AGENTS["pi"]()
    parent = str(folder.with_name(parents_folder) / "parent.jsonl")
    header |= {"cwd": str(laptop.shop.path), "parentSession": parent, "timestamp": entries[2]["timestamp"]}
    (folder / "fork.jsonl").write_bytes(jsonl([header, *entries]))
    assert [row["agent"] for row in sediment("sync", "--json").json["delivered"]] == ["pi"] * sent
