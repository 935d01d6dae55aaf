from sediment_assets.demo.organisation import said, wrote


def test_a_fate_follows_the_score_and_sums_what_others_did_afterwards(org, lake):
    seen = [("abcd", 5, 5), ("abcde", None, 1), ("abcdefghijkl", 1, 2), ("abcdefghijklm", 3, 0)]
    for number, (text, added, removed) in enumerate([*seen, ("other file", 7, 7)]):
        call = org.call("s", [said("user", "go")], wrote(f"t{number}", "a.py" if number < 4 else "b.py", ""))
        counts = {"external_lines_added": added, "external_lines_removed": removed}
        org.about_edit("edit_observations", call, applied_text="abcdefghijklm", observed_file_text=text, **counts)
    assert lake.build().rows("fates").select(
        "score", "fate", "external_lines_added", "external_lines_removed"
    ).rows() == [
        (0.1, "deleted", None, None),
        (0.2, "partially_modified", None, None),
        (0.9, "unmodified", 4, 2),
        (1.0, "unmodified", 3, 0),
        (0.0, "deleted", 7, 7),
    ]


def test_nothing_is_retained_in_a_deleted_file(org, lake):
    call = org.call("s", [said("user", "go")], wrote("t", "a.py", ""))
    org.about_edit("edit_observations", call, applied_text="", observed_file_text="")
    assert [lake.build(policy).rows("fates")["fate"].item() for policy in ("thorough", "sediment-0.6.1")] == [
        "deleted",
        "unmodified",
    ]
