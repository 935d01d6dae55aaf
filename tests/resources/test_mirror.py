import shutil

import pytest

from sediment_resources.errors import ResourceError
from sediment_resources.mirror.history import MirrorHistory
from sediment_resources.mirror.mirrors import Mirrors
from sediment_resources.mirror.urls import check_url

ALLOWED = [
    "https://git.example.invalid/a/b.git",
    "https://me@GIT.example.invalid:8443/a/b",
    "ssh://git@git.example.invalid/a/b",
    "git@git.example.invalid:a/b.git",
]
REFUSED = [
    "https://other.invalid/a/b",
    "https://git.example.invalid.other.invalid/a/b",
    "https://other.invalid#@git.example.invalid/a",
    "ssh://other.invalid%2f@git.example.invalid/a",
    "git@git.example.invalid:-option",
    "file:///srv/a.git",
    "/srv/a.git",
    "ext::command",
    "--option",
    "",
]


@pytest.mark.parametrize("url", ALLOWED + REFUSED)
def test_only_network_urls_of_allowed_hosts_pass(url):
    try:
        check_url(url, ["git.example.invalid"])
    except ResourceError:
        assert url in REFUSED
    else:
        assert url in ALLOWED


@pytest.fixture
def mirrors(tmp_path, org, monkeypatch):
    """Mirrors of the organisation's forge, which the user's git configuration maps to a folder."""
    config = tmp_path / "gitconfig"
    config.write_text(
        f'[url "{org.folder}/repositories/"]\ninsteadOf = https://git.example.invalid/acme/\n'
        "[diff]\nsuppressBlankEmpty = true\nnoprefix = true\n[core]\nabbrev = 12\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_DIFF_OPTS", "--unified=0")
    return Mirrors(tmp_path / "mirrors", ["git.example.invalid"])


def history_of(mirrors, repository):
    assert mirrors.fetch("key", repository.url.removesuffix(".git")) == "main"
    return MirrorHistory(mirrors, {"key": {"key": mirrors.state("key")["refs"]}})


def test_the_users_configuration_rewrites_urls_but_does_not_shape_diffs(org, mirrors):
    api = org.repository("api")
    base, head = api.commit({"a.py": "a\n\nb\n"}), api.commit({"a.py": "a\n\nc\n"})
    [(_, patch, _)] = history_of(mirrors, api).diffs("key", [(base, head)])
    lines = patch.decode().splitlines()
    assert (lines[0], len(lines[1])) == ("diff --git a/a.py b/a.py", len("index 1234567..1234567 100644"))
    assert lines[-4:] == [" a", " ", "-b", "+c"]


def test_a_force_push_or_a_deleted_branch_loses_no_commit(org, mirrors):
    api = org.repository("api")
    rewritten = api.commit({"a.py": "a\n"})
    api.git("branch", "gone", gone := api.git("commit-tree", "-m", "Apart", "HEAD^{tree}"))
    history_of(mirrors, api)
    api.git("reset", "--hard", "HEAD~")
    api.git("branch", "-D", "gone")
    history = history_of(mirrors, api)
    assert {rewritten, gone} <= {sha for sha, *_ in history.commits("key")}
    assert "refs/heads/gone" not in history.refs("key")


def test_a_repository_that_cannot_be_fetched_keeps_its_mirror_and_is_counted(org, lake, caplog):
    api = org.repository("api")
    before = lake.build().rows("commits")
    shutil.rmtree(api.path)
    build = lake.build()
    assert build.rows("commits").equals(before) and before.height == 1
    assert build.skips("repositories")["reason"].to_list() == ["fetch_failed"]
    assert "acme/api was not refreshed" in caplog.text
