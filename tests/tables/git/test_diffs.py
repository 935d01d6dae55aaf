import json
import os

import pytest

from sediment_assets.tables.attribution.changed_code import with_added_text
from sediment_assets.tables.attribution.noted_sessions import note_sessions


def test_sections_of_real_commits(upstream, org, lake):
    api = org.repository("api")
    api.commit({"old.py": "one\ntwo\nthree\nfour\n"})
    api.push()
    long_path = "/".join(["d" * 200] * 19) + ".py"
    forged = (
        "x\rdiff --git a/ghost.py b/ghost.py\rnew file mode 100644\r--- /dev/null\r+++ b/ghost.py\r@@ -0,0 +1 @@\r+y\n"
    )
    files = {
        "crlf.py": "x = 1\r\ny = 2\r\n",
        "plus.py": "++ b/other.py\n",
        'a "b"\té.py': "quoted",
        "with space.py": "spaced\n",
        "old.py": None,
        "new.py": "one\ntwo\nthree\nfour\nfive\n",
        long_path: "deep\n",
        os.fsdecode(b"twin\xfe.py"): "first\n",
        os.fsdecode(b"twin\xff.py"): "second\n",
        "forged.py": forged,
        "image.py": b"\0",
        "empty.py": "",
        "notes.md": "prose\n",
        "app.min.js": "generated\n",
    }
    api.commit(files)
    api.push()
    build = lake.build()
    changed = with_added_text(build.rows("changed_code").filter(commit_sha=api.head), build.history)
    assert dict(changed.select("file_path", "added_text").rows()) == {
        "crlf.py": "x = 1\ny = 2",
        "plus.py": "++ b/other.py",
        'a "b"\té.py': "quoted",
        "with space.py": "spaced",
        "new.py": "five",
        long_path: "deep",
        "twin\ufffd.py": "first",
    }
    assert dict(build.skips("changed_code").filter(commit_sha=api.head).select("file_path", "reason").rows()) == {
        "forged.py": "malformed_diff_section",
        "image.py": "unsupported_diff_section",
        "twin\ufffd.py": "ambiguous_file_path",
    }


def note(session="s", **changes):
    return json.dumps({"v": 1, "sessions": [{"tool": "", "session_id": session, "stamped_at": ""}]} | changes)


@pytest.mark.parametrize(
    ("text", "sessions"),
    [
        (f"{note()}\n\n{note('t')}{note()}", {"s", "t"}),
        (note(sessions=[]), set()),
        *((text, None) for text in ("", note() + "x", "\ufeff" + note(), note(v=True), note(v=1.0), note(extra=1))),
        (note(7), None),
        (note("s" * 70_000), None),
    ],
    ids=lambda _: "",
)
def test_a_note_is_read_whole_or_not_at_all(text, sessions):
    assert note_sessions(text) == sessions
