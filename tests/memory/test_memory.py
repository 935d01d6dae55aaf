import polars as pl
import pytest

import sediment_assets
from sediment_assets.defs.location import definitions
from sediment_assets.facts.catalog import FACTS
from sediment_assets.ingest.quarantine import record_action
from sediment_assets.memory.recall import in_store, weigher
from sediment_assets.memory.tags import sync_rewards
from sediment_resources.errors import ResourceError
from sediment_resources.memory import Memory
from sediment_resources.settings import Settings

RETRY = "Added retries with backoff to the payment client."
REWARDS = pl.DataFrame(
    [("ours", 0.7 / 3, "reverted", "acme/shop", 1), ("forgotten", 1.0, "merged_clean", "acme/shop", 2)],
    ["session_id", "reward", "outcome", "repo", "pr_number"],
    orient="row",
)
FATES = REWARDS.with_columns(standing="reward", fate=None, repos=pl.concat_list("repo"))
TAGS = ("outcomeReward", "prNumber")


def search(settings, limit, outcomes=()):
    return in_store(settings, "payments", limit, weigher(FATES, 0.5, outcomes))


def tags(metadata):
    return [metadata.get(key) for key in TAGS]


def test_a_revert_turns_the_reward_and_the_ranking_and_a_quarantine_clears_it(summaries, ship, shop, lake, sediment):
    first, _ = ship("first", 1), ship("second", 2)
    for session, text in (("first", RETRY), ("second", RETRY), ("unlinked", "Redrew the logo in blue.")):
        summaries.add(session, text)
    lake.publish()

    untouched = summaries.dump()
    assert len(sediment("rewards", "sync", "--dry-run", "--json").json["changes"]) == 2
    assert summaries.dump() == untouched
    sediment("rewards", "sync")
    assert summaries["first"] == {"sessionId": "first", "quality": 90, "outcomeReward": 1.0, "prNumber": 1}
    assert [type(value) for value in tags(summaries["first"])] == [float, int]
    assert tags(summaries["unlinked"]) == [None, None]
    assert sediment("rewards", "sync", "--json").json["changes"] == []
    hits = sediment_assets.recall("payments fail now and then")
    assert [(hit.session_id, hit.outcome) for hit in hits] == [
        ("first", "merged_clean"),
        ("second", "merged_clean"),
        ("unlinked", None),
    ]

    lake.org.wait(days=3)
    shop.git("revert", "--no-edit", first["merge_commit_sha"])
    shop.push()
    lake.publish()
    sediment("rewards", "sync")
    assert (tags(summaries["first"]), tags(summaries["second"])) == ([-1.0, 1], [1.0, 2])
    hits = {hit["session_id"]: hit for hit in sediment("recall", "payments fail now and then", "--json").json}
    assert next(iter(hits)) == "second"
    assert hits["first"]["relevance"] == pytest.approx(hits["second"]["relevance"])
    assert hits["first"]["score"] == pytest.approx(hits["second"]["score"] / 3)
    of_shop = sediment_assets.recall("payments", repo="Acme/Shop")
    assert [hit.session_id for hit in of_shop] == ["second", "first"]
    warned = sediment("recall", "payments", "--outcome", "reverted")
    assert ("acme/shop#1" in warned.out, "acme/shop#2" in warned.out, warned.err) == (True, False, "")

    for table in ("inference_calls", "session_commit_observations"):
        fact = lake.org.facts[table][0]
        record_action(lake.store, "quarantine", table, [fact[FACTS[table].id_field]], "not this session's work")
    assert "first" not in [hit.session_id for hit in sediment_assets.recall("payments fail now and then")]
    lake.publish()
    sediment("rewards", "sync")
    assert (summaries["first"], tags(summaries["second"])) == ({"sessionId": "first", "quality": 90}, [1.0, 2])


@pytest.mark.parametrize("summaries", ["embedded", "server"], indirect=True)
def test_tags_are_exact_and_only_our_own_are_cleared(summaries, lake):
    summaries.add("ours", RETRY)
    summaries.add("theirs", RETRY, outcomeReward=0.7, prNumber=9)
    untouched, settings = summaries.dump(), Settings()
    sync_rewards(lake.store, Memory(settings), REWARDS)
    assert tags(summaries["ours"]) == [0.7 / 3, 1]
    assert sync_rewards(lake.store, Memory(settings), REWARDS) == ([], 1, 1)
    assert [hit.session_id for hit in search(settings, 5)] == ["ours", "theirs"]
    sync_rewards(lake.store, Memory(settings), REWARDS.clear())
    assert summaries.dump() == untouched


def test_a_long_summary_without_spaces_is_shown(summaries, lake, sediment):
    summaries.add("s", "为支付客户端添加了重试" * 30)
    assert "为支付客户端添加了重试" in sediment("recall", "payments").out


def test_a_hit_shows_no_secret(summaries):
    summaries.add("s", "Payments use postgres://shop:x7Kq2mZp9w@db/shop")
    [hit] = search(Settings(), 1)
    assert hit.summary == "Payments use postgres://shop:[REDACTED_CREDENTIAL]@db/shop"


def test_a_policy_before_sync_is_not_passed_over(summaries, sediment):
    ran = sediment("rewards", "--policy", "thorough", "sync")
    assert (ran.code, "give the options after `sync`" in ran.err) == (2, True)


def test_a_rare_outcome_is_found_beyond_the_nearest(summaries, monkeypatch):
    monkeypatch.setattr("sediment_assets.memory.recall.CANDIDATES", 1)
    for number in range(6):
        summaries.add(f"near{number}", RETRY)
    summaries.add("ours", "Redrew the logo in blue.")
    assert [hit.session_id for hit in search(Settings(), 1, ["reverted"])] == ["ours"]


def test_the_nightly_job_links_a_ticket_and_tags_its_session_though_a_poll_fails(summaries, shop, lake, monkeypatch):
    shop.switch("retries", new=True)
    shop.commit({"retry.py": "ATTEMPTS = 3\n"}, "Retry payments (#12)")
    shop.push()
    shop.merge_pull_request(13, "retries")
    summaries.add("filed", RETRY, ticketId=12)
    monkeypatch.setenv("SEDIMENT_GITHUB_REPOSITORIES", "not a name")
    lake.ingest()
    result = definitions(Settings()).resolve_job_def("nightly").execute_in_process(raise_on_error=False)
    checks = {
        check.asset_key.path[0]: check.passed
        for check in result.get_asset_check_evaluations()
        if check.check_name == "was_read"
    }
    assert (checks["github"], checks["memory_summaries"], result.success) == (False, True, False)
    assert tags(summaries["filed"]) == [1.0, 13]


def test_summaries_are_ingested_once_however_they_are_tagged(summaries, lake, sediment, monkeypatch):
    monkeypatch.setattr("sediment_resources.memory.BATCH", 2)
    for number in range(3):
        summaries.add(f"s{number}", RETRY, ticketId=number + 10)
    summaries.collection.add("note", [[0.0] * 384], documents="Of no session.")
    summary = sediment("ingest-memory", "--json").json
    assert (summary["stored"], summary["rejected"]) == ({"session_summaries": 3}, {"invalid_record": 1})
    assert sorted(row["tickets"] for row in lake.shown("session_summaries")) == [[10], [11], [12]]
    summaries.collection.update("summary_s0", metadatas={"outcomeReward": 1.0, "prNumber": 1})
    assert sediment("ingest-memory", "--json").json["stored"] == {}


MISTAKES = {
    "no store": ("SEDIMENT_CHROMA", "", "set SEDIMENT_CHROMA"),
    "no such folder": ("SEDIMENT_CHROMA", "elsewhere", "nor a folder with chroma.sqlite3"),
    "no such collection": ("SEDIMENT_CHROMA_COLLECTION", "other", "collections: ['sessions']"),
    "no such kind": ("SEDIMENT_EMBEDDER", "magic:wand", "KIND:MODEL"),
    "no model in the folder": ("SEDIMENT_EMBEDDER", "onnx:.", "SEDIMENT_EMBEDDER onnx:."),
}


def test_wrong_settings_are_named(summaries, monkeypatch, tmp_path, caplog):
    summaries.add("s", RETRY)
    for name, value, said in MISTAKES.values():
        with monkeypatch.context() as changed, pytest.raises(ResourceError) as error:
            changed.setenv(name, value)
            search(Settings(), 5)
        assert said in str(error.value)
    assert not (tmp_path / "elsewhere").exists()
    summaries.collection.update("summary_s", [[1.0] * 384])
    assert search(Settings(), 5)
    assert "is it the collection's model?" in caplog.text
