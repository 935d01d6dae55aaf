from sediment_assets.tables.sessions.session_splits import side_of


def test_the_split_follows_from_the_session_alone():
    assert [side_of(session, 0.1) for session in ("s1", "s7", "é")] == ["train", "eval", "train"]
    assert side_of("s7", 0.07743167449000318) == "train"
