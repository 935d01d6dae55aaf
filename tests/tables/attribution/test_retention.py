"""What git alone shows of how much of an edit was kept, and the tables that this fills."""

from sediment_assets.demo.transcript import text
from sediment_assets.frames import tally

SHARES = ["commit_share", "session_end_share", "merge_share", "day_30_share"]


def shares(build):
    return build.rows("edit_retentions").select(SHARES).rows()


def test_an_edit_is_followed_to_its_merge_and_through_a_rename_to_day_30(desk):
    lines = desk.code("price", 20).splitlines(keepends=True)
    desk.switch("topic", new=True)
    desk.session.edit("a.py", "", "".join(lines))
    desk.session.edit("b.py", "", desk.code("gone"))
    desk.commit({"a.py": "".join(lines[:18]), "b.py": desk.code("gone")})
    desk.commit({"a.py": "".join(lines[:16]), "b.py": None}, "Review")
    assert shares(desk.imported()) == [(0.9, 0.9, None, None), (1, 1, None, None)]

    desk.switch("main")
    desk.git("merge", "--quiet", "--squash", "topic")
    desk.commit({}, "Add prices (#7)")
    desk.wait(days=29)
    desk.commit({"a.py": None, "moved.py": "".join(lines[:14])})
    assert shares(desk.imported()) == [(0.9, 0.9, 0.8, None), (1, 1, 0, None)]

    desk.wait(days=2)
    desk.commit({"moved.py": None})
    build = desk.imported()
    assert shares(build) == [(0.9, 0.9, 0.8, 0.7), (1, 1, 0, 0)]
    assert (
        build.rows("merge_memberships").select("status", "pr_number", "basis").rows() == [("joined", 7, "history")] * 2
    )
    merged = build.rows("merge_retentions").sort("source_file_path")["merge_retention_score"]
    assert 0.8 < merged[0] < 1 and merged[1] == 0


def test_a_squash_without_its_branch_shows_nothing_of_review(desk):
    desk.session.edit("a.py", "", desk.code("price"))
    desk.commit({"a.py": desk.code("price")}, "Add prices (#7)")
    build = desk.imported()
    assert build.rows("merge_memberships")["pr_number"].to_list() == [7]
    assert tally(build.skips("merge_retentions")) == {"only_the_merge": 1}


def test_what_the_session_rewrote_is_neither_surviving_nor_taught(desk):
    desk.session.edit("a.py", "", desk.code("draft"))
    desk.write("a.py", "first")
    desk.session.edit("a.py", desk.code("first"), last := desk.code("first", 1) + desk.code("last"))
    desk.commit({"a.py": last})
    build = desk.imported()
    assert [row[:2] for row in shares(build)] == [(0, 0), (1, 0.25), (1, 1)]
    assert build.rows("edit_survivals")["surviving_share"].to_list() == [0.25, 1]
    assert sorted(build.rows("fates").select("score", "fate", "basis").rows()) == [
        (0, "deleted", "git"),
        (0.25, "partially_modified", "git"),
        (1, "unmodified", "git"),
    ]
    taught = [build.rows(name)["inference_call_id"].to_list() for name in ("sft_shipped", "sft_curated")]
    assert taught == [build.rows("edit_survivals")["inference_call_id"].to_list()[1:]] * 2


def test_each_call_that_kept_four_fifths_is_curated_and_the_main_author_has_the_patch(desk):
    for name, lines in (("most", 20), ("some", 5), ("cut", 4)):
        desk.session.edit("a.py", "", desk.code(name, lines))
    desk.commit({"a.py": desk.code("most", 20) + desk.code("some", 4) + desk.code("cut", 3)})
    desk.session.run("git commit -am Add", f"[main {desk.head[:7]}] Add")
    desk.session.assistant("Done.")
    build = desk.imported()
    most, some, _ = build.rows("edit_survivals")["inference_call_id"]
    columns = ["inference_call_id", "eligibility_source", "retention_basis"]
    assert build.rows("sft_curated").select(columns).rows() == [
        (call, "edit_retention", "git") for call in (most, some)
    ]
    assert build.rows("sft_curated")["label_confidence"].round(3).to_list() == [0.66, 0.636]
    assert build.rows("diff_sft_curated").select(columns).rows() == [(most, "edit_retention", "git")]

    desk.git("revert", "--no-edit", "HEAD")
    assert desk.imported().rows("sft_curated").is_empty()


def test_text_after_a_tool_call_is_mended_in_a_curated_row(desk):
    tool = desk.session.tool("Write", file_path="a.py", content=desk.code("price"))
    desk.session.assistant(tool, text("It is written."))
    desk.session.result(tool)
    desk.write("b.py", "stock")
    (row,) = desk.lake.shown("sft_curated", desk.imported())
    assert row["prompt"][1]["content"] == "It is written." and row["prompt"][1]["tool_calls"]
