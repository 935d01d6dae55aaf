import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.explain.reports.merge_retention import merge_retention, retention
from sediment_assets.frames import tally
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.tables.attribution.merged_commits import Merge, holders
from sediment_assets.tables.git.commits import Commit
from sediment_assets.tables.git.graph import Graphs


def statuses(build):
    return dict(build.rows("merge_memberships").select("session_id", "status").iter_rows())


def test_a_commit_belongs_to_the_one_merge_that_brings_it(org, lake, work):
    api = org.repository("api", "1")
    work(api, "direct")
    api.switch("first", new=True)
    work(api, "squashed")
    api.merge_pull_request(1, "first", squash=True)
    api.switch("second", new=True)
    work(api, "twice")
    api.merge_pull_request(2, "second", squash=True)
    api.merge_pull_request(3, "second")
    api.switch("third", new=True)
    work(api, "tested")
    api.ci("failed", pr_number=1)
    api.switch("main")
    api.switch("fourth", new=True)
    dropped = work(api, "rebased")
    api.git("commit", "--amend", "--quiet", "--message", "Reworded")
    api.merge_pull_request(4, "fourth")
    org.facts["pull_request_revisions"][-1]["previous_head_sha"] = dropped
    api.git("update-ref", "refs/pull/9/head", dropped)
    found = {"direct": "without_merge", "twice": "ambiguous"}
    assert statuses(lake.build()) == found | dict.fromkeys(["squashed", "tested", "rebased"], "joined")

    unknown = {"head_repo": "someone/fork", "head_repository_id": "2", "pr_number": 5, "merge_id": "fork"}
    org.add("pull_request_merges", org.facts["pull_request_merges"][-1] | unknown)
    assert set(statuses(lake.build()).values()) == {"ancestry_unresolved"}


def test_retention_follows_a_rename_and_names_what_it_cannot_read(org, lake, work, code):
    api = org.repository("api", "1")
    api.switch("feature", new=True)
    for session in ("kept", "halved", "moved", "deleted", "binary", "large", "linked"):
        work(api, session)
    (api.path / "linked.py").unlink()
    (api.path / "linked.py").symlink_to("kept.py")
    review = {"halved.py": code("halved")[:58], "moved.py": None, "new\nplace/é.py": code("moved"), "deleted.py": None}
    api.commit(review | {"binary.py": b"\0", "large.py": "x" * 1_000_001})
    api.merge_pull_request(1, "feature", squash=True)
    build = lake.build()
    rows = {row["session_id"]: row for row in lake.shown("merge_retentions", build)}
    assert {name: (row["merge_file_path"], row["merge_retention_score"]) for name, row in rows.items()} == {
        "kept": ("kept.py", 1.0),
        "deleted": ("deleted.py", 0.0),
        "linked": ("linked.py", 0.0),
        "halved": ("halved.py", 55 / 112),
        "moved": ("new\nplace/é.py", 1.0),
    }
    assert tally(build.skips("merge_retentions")) == {"binary_file": 1, "file_oversized": 1}
    assert tally(lake.build("sediment-0.6.1").skips("merge_retentions"))["head_path_unresolved"] == 2
    report = merge_retention(build)
    assert (report.candidates_joined_to_merge, report.scored_rows, report.explicit_accept_rows) == (7, 5, 5)


def test_a_summary_interpolates_and_counts_scores_under_each_mark():
    spread, marks = dict(retention(pl.Series([1.0, 0.25, 0.9, 0.8]))).values()
    assert (spread.mean, spread.median, spread.p10, spread.p90) == (
        0.7375,
        0.8500000000000001,
        0.41500000000000004,
        0.97,
    )
    assert [mark.below for mark in marks] == [1, 2, 3]


@given(st.data())
def test_membership_agrees_with_asking_about_each_commit_and_head(data):
    parents = {str(n): data.draw(st.lists(st.integers(0, n - 1).map(str), max_size=2)) if n else [] for n in range(8)}
    reach = {}
    for sha, before in parents.items():
        reach[sha] = {sha}.union(*map(reach.get, before))
    shas = st.sampled_from(list(parents))
    held = {name: set().union(*map(reach.get, data.draw(st.lists(shas, min_size=1)))) for name in ("target", "fork")}
    rows = [(name, sha, sha, 0, parents[sha], False, 0, 0) for name in held for sha in sorted(held[name])]
    heads = st.fixed_dictionaries({"source": st.sampled_from(["target", "target", "fork", None]), "head_sha": shas})
    drawn = data.draw(
        st.lists(st.tuples(shas, st.lists(heads, min_size=1, max_size=2), st.lists(shas, max_size=1)), max_size=3)
    )
    merges = [Merge(f"m{number}", *merge) for number, merge in enumerate(drawn)]

    def brings(sha, base, source, head_sha):
        if not {sha, head_sha} <= held.get(source, set()):
            return None
        return sha in reach[head_sha] and (sha not in reach[base] if base in held["target"] else None)

    expected = {}
    for sha in held["target"]:
        answers = {
            m.merge_id: {sha in m.tested, *(brings(sha, m.base_sha, **head) for head in m.heads)} for m in merges
        }
        if all(True in said or None not in said for said in answers.values()):
            expected[sha] = [merge for merge, said in answers.items() if True in said]
    graphs = Graphs(pl.DataFrame(rows, schema_of(Commit), orient="row"))
    assert {sha: ids for _, sha, ids in holders("target", held["target"], merges, graphs)} == expected
