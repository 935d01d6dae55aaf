"""Work folders, names and addresses give way to stand-ins, and ordinary code stays."""

import json
import random

import polars as pl
import pytest

from sediment_assets.engine.publishing.cleaning import Cleaner
from sediment_assets.engine.publishing.terms import private_terms
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.redaction.addresses import stand_in

WORKPLACES = [
    ("/Users/alice/code/shop", "alice/fix-x", "shop"),
    ("/Users/alice/code/shop/web", "main", "shop"),
    ("/Users/alice/code/shop/.claude/worktrees/tax", "tax", "shop"),
    ("/Users/alice/code", "main", "shop"),
    ("/Users/alice/code/billing", "main", "billing"),
    ("/home/mark/trees/oslo", "mark/round-up", "shop"),
    ("C:\\Users\\nils\\src\\shop", "main", "shop"),
    ("/home/admin/shop", "main", "shop"),
    ("/home/test/shop", "test/cart", "shop"),
    ("/home/zoë/café", "main", None),
    ("/app", "main", "shop"),
]
AUTHORS = [("Alice Núñez", "alice@corp.io"), ("Mark Stone", "mark@laptop.local"), ("Release Bot", "git@corp.io")]
ALICE, MARK, STRANGER = map(stand_in, ("alice@corp.io", "mark@laptop.local", "r.roe@mail.org"))


def cleaner(workplaces=WORKPLACES, authors=AUTHORS):
    rows = [(str(n), json.dumps(folder)[1:-1], branch, repo) for n, (folder, branch, repo) in enumerate(workplaces)]
    places = pl.DataFrame(rows, ["session_id", "folder", "branch", "repo"], orient="row")
    people = pl.DataFrame(authors, ["name", "address"], orient="row")
    return Cleaner(None, RedactionPolicy(), private_terms(places, people, places.drop_nulls("repo")).rows)


clean = cleaner()
REPLACED = {
    "cd /Users/alice/code/shop/web && ls": "cd /workspace/shop/web && ls",
    "/Users/alice/code/shop/.claude/worktrees/tax/a.py": "/workspace/shop/a.py",
    "cp /Users/alice/code/billing/a.py /home/mark/trees/oslo.": "cp /workspace/billing/a.py /workspace/shop.",
    "file:///Users/alice/code/shop-old/a.py": "file:///Users/user/code/shop-old/a.py",
    "$ ~/code/shop/run": "$ /workspace/shop/run",
    "/tmp/claude/-Users-alice-code-shop/tasks": "/tmp/claude/-workspace-shop/tasks",
    "projects\\C--Users-nils-src-shop": "projects\\C--workspace-shop",
    "c:\\users\\nils\\src\\shop\\new.py": "c:\\workspace\\shop\\new.py",
    "/mnt/c/Users/nils/src/shop/a.py": "/mnt/c/workspace/shop/a.py",
    "\\/Users\\/alice\\/code\\/shop\\/a \\/Users\\/alice\\/go": "\\/workspace\\/shop\\/a \\/Users\\/user\\/go",
    "/home/zoë/café/a.py": "/workspace/café/a.py",
    "git push origin\nalice/fix-x alice/new": "git push origin\nuser/fix-x user/new",
    "[mark/round-up 1a2b3c4] origin/mark/old": "[user/round-up 1a2b3c4] origin/user/old",
    "-rw-r--r--@ 1 mark  staff 9 a\ndrwxr-xr-x 2 admin admin": "-rw-r--r--@ 1 user  staff 9 a\ndrwxr-xr-x 2 user user",
    "nils@laptop:~$ ps\nnils   501": "user@laptop:~$ ps\nuser   501",
    "Alice wants it in notes/alice/a.md": "User wants it in notes/user/a.md",
    "Author: Alice Núñez <Alice@corp.io>": f"Author: User <{ALICE}>",
    "1a2b3c4 (Mark Stone 2026)\nmark@laptop.local": f"1a2b3c4 (User 2026)\n{MARK}",
    "\nAuthor: R. Roé <r.roe@mail.org>\n+r.roe@mail.org": f"\nAuthor: User <{STRANGER}>\n+{STRANGER}",
}
SPARED = [
    "def mark(admin): return test(mark) + admin.mark  # Mark it, mark/sweep",
    'import "test/cart"; from "admin/routes"; role = "admin"; @pytest.mark.slow',
    'app.get("/home/admin")  # WORKDIR /app/web',
    'import "github.com/alice/shop"; import "@alice/ui"; import com.alice.shop;',
    "git@github.com:alice/shop.git git@corp.io deploy@build.corp.io:/srv ssh ops@corp.io",
    "user@example.com alice@example.com support@corp.io https://token@corp.io/a",
    "logo@2x.png react@18.2.0 actions/checkout@v4.1 weights@inputs.T x@self.to(y)",
    "malice alice_id, users\nalices",
]


@pytest.mark.parametrize(("text", "expected"), [*REPLACED.items(), *zip(SPARED, SPARED, strict=True)])
def test_as_text_and_as_json(text, expected):
    assert clean(text) == expected
    assert clean(expected) == expected
    assert json.loads(clean(json.dumps({"result": text}))) == {"result": expected}
    assert json.loads(json.loads(clean(json.dumps(json.dumps(text))))) == expected


def test_an_edit_still_matches_what_was_read():
    chance, lines = random.Random(17), [*REPLACED, *SPARED]
    for _ in range(40):
        file = chance.sample(lines, 6)
        start = chance.randrange(5)
        read, old = (json.loads(clean(json.dumps("\n".join(part)))) for part in (file, file[start : start + 2]))
        assert old in read


def test_a_new_colleague_changes_no_text_that_never_names_them():
    joined = cleaner([*WORKPLACES, ("/Users/quinn/code/shop", "quinn/a", "shop")], [*AUTHORS, ("Quinn Ash", "q@a.io")])
    assert joined("Ask Quinn Ash.") != clean("Ask Quinn Ash.")
    assert [joined(text) for text in (*REPLACED, *SPARED)] == [*REPLACED.values(), *SPARED]


def test_a_patch_loses_only_addresses_of_authors_and_home_names():
    text = "+Alice, r.roe@mail.org, alice@corp.io, /Users/alice/a.py"
    rows = clean.rows(pl.DataFrame({"test_patch": [text], "repo": ["alice/shop"], "branch": ["alice/fix-x"]}))
    assert rows.row(0) == (f"+Alice, r.roe@mail.org, {ALICE}, /Users/user/a.py", "alice/shop", "user/fix-x")
