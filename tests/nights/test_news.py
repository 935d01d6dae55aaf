"""What a night finds in the repositories that it follows."""

import shutil

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.ingest import discovery
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.ingest.news import gather
from sediment_resources.mirror.clone import Clone


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", [(), ("--depth=1",), ("--filter=blob:none", "--no-checkout")])
def test_the_origin_reaches_the_mirror_and_not_the_clone(team, quickly, options):
    quickly(clone := team.clone(*options))
    before, manual = files_of(clone), (team.origin.path / "README.md").read_text()
    team.origin.commit({"README.md": f"{manual}One more line.\n"})
    team.checkpoint(team.work("alpha", clone))
    assert list(gather(team.store, take=False).found) == ["acme/shop, origin"]
    assert team.take().failures == {}
    assert team.shipped() == ["alpha"]
    assert files_of(clone) == before
    again = team.take()
    assert (again.found, again.failures, again.summary.files) == ({}, {}, {})


def test_a_commit_that_the_origin_withdraws_stays_in_the_mirror_and_is_not_shipped(team, quickly):
    quickly(clone := team.clone())
    team.checkpoint(team.work("alpha", clone))
    withdrawn = team.origin.head
    team.take()
    team.origin.git("reset", "--quiet", "--hard", "HEAD~")
    team.take()
    assert team.shipped() == []
    assert withdrawn in team.build().rows("commits")["commit_sha"]


def test_a_host_that_is_not_allowed_is_not_fetched_and_a_folder_is(team, quickly):
    quickly(clone := team.clone())
    team.checkpoint(team.work("alpha", clone))
    team.store.mirrors.allowed_hosts = []
    news = team.take()
    assert (list(news.refused), news.failures, team.sessions()) == (["acme/shop, origin"], {}, [])
    team.origin.git("-C", str(clone), "remote", "set-url", "origin", "../origin")
    assert "another origin" in str(team.take().failures["acme/shop, origin"])
    quickly(clone)
    assert (team.take().failures, team.sessions()) == ({}, ["alpha"])


def test_only_changed_sessions_are_opened_and_in_the_folders_of_the_import(team, quickly, monkeypatch):
    clone, opened, open_source = team.clone(), set(), discovery.open_source
    (other := Transcript("other", cwd=str(team.folder))).user("Hello.")
    team.save(other), team.save(alpha := team.work("alpha", clone))
    quickly(clone)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "elsewhere")
    monkeypatch.setattr(discovery, "open_source", lambda file: opened.add(file.key) or open_source(file))
    assert (team.take().summary.files, opened) == ({}, set())
    helper = Transcript("alpha", cwd=str(team.folder), agent_id="helper", now=alpha.now)
    helper.user("Look around."), helper.assistant("Done.")
    team.save(helper), team.save(team.work("beta", clone))
    assert team.take().summary.stored["inference_calls"] == 2
    assert opened == {f"shop/{name}.jsonl" for name in ("alpha", "helper", "beta")}


def test_a_session_of_a_removed_work_tree_is_taken_once_the_clone_has_its_work(team, quickly):
    quickly(clone := team.clone())
    team.save(team.work("alpha", team.folder / "removed"))
    team.take()
    assert team.sessions() == []
    team.origin.git("-C", str(clone), "pull", "--quiet", str(team.origin.path), "main")
    team.take()
    assert team.sessions() == ["alpha"]


def test_named_transcripts_are_followed_alone_until_they_are_let_go(team, quickly, sediment):
    clone = team.clone()
    (team.folder / "kept").mkdir()
    single = team.save(team.work("single", clone), ".")
    quickly(clone, "--transcripts", "kept", single)
    single.unlink()
    team.save(team.work("named", clone), "kept"), team.save(team.work("unnamed", clone))
    assert (team.take().failures, team.sessions()) == ({}, ["named", "single"])
    shutil.rmtree(team.folder / "kept")
    assert list(team.take().failures) == [f"acme/shop, {team.folder / 'kept'}"]
    assert sediment("unfollow", "kept").code == 0
    assert team.take().failures == {}


def test_a_registration_alone_is_followed_in_the_usual_places(team):
    import_clone(team.store, registration_of(Clone.at(clone := team.clone())), [])
    team.save(team.work("alpha", clone)), team.checkpoint(team.work("beta", clone))
    team.take()
    assert team.shipped() == ["alpha", "beta"]


def test_one_bad_clone_loses_no_other_in_an_import_or_a_night(team, quickly, sediment):
    first, second = team.clone(name="first"), team.clone(name="second")
    ran = sediment("import", first, "nowhere", second)
    assert (ran.code, "nowhere cannot be read" in ran.err) == (1, True)
    shutil.rmtree(second)
    team.save(team.work("alpha", first))
    assert list(team.take().failures) == [f"acme/shop, clone {second}"]
    assert team.shipped() == ["alpha"]
    assert str(first) in sediment("unfollow", "mistyped").err
    assert sediment("unfollow", second).code == 0
    assert team.take().failures == {}
    quickly(first, "--no-follow")
    team.save(team.work("beta", first))
    assert team.take().found == {}


def test_a_forge_that_is_gone_is_a_failure_until_it_is_let_go(org, lake, sediment):
    shop = org.repository("shop")
    lake.build()
    assert gather(lake.store, take=True).failures == {}
    shutil.rmtree(shop.path)
    [url] = gather(lake.store, take=True).failures
    assert sediment("unfollow", url).code == 0
    assert gather(lake.store, take=True).failures == {}
