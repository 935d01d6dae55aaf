"""A repository is known by its history, and not by its folder or its name."""

import shutil

import pytest

from sediment_assets.export.bundle.files import open_bundle, write_bundle

SHOP = "acme/shop"


def both(name, other=None):
    return [("alpha", name), ("beta", other or name)]


@pytest.mark.parametrize("options", [(), ("--depth=1",), ("--filter=blob:none",)], ids=["whole", "shallow", "partial"])
def test_a_second_clone_adds_its_work_and_takes_none_away(office, options):
    forge = office.new("forge")
    forge.git("config", "uploadpack.allowFilter", "true")
    forge.commit({"old.py": "old\n"})
    two = office.clone(forge, "two", *options, origin=SHOP)
    office.work(forge, "alpha")
    one = office.clone(forge, "one", origin=SHOP)
    office.work(two, "beta")
    office.take(one, "alpha")
    office.take(two, "alpha", "beta")
    assert office.shipped() == both(SHOP)
    assert not office.take(one, "alpha").stored and not office.take(two, "beta").stored
    assert office.lake.build().skips("commits").is_empty()
    shutil.rmtree(one.path)
    assert office.shipped() == both(SHOP)


@pytest.mark.parametrize(("origin", "name"), [(None, "local/two"), ("acme/store", "acme/store")])
def test_clones_of_one_history_are_one_repository_under_any_names(office, origin, name):
    one = office.new("one", origin=origin and SHOP)
    office.work(one, "alpha")
    two = office.clone(one, "two", origin=origin)
    office.work(two, "beta")
    office.take(one, "alpha")
    office.take(two, "alpha", "beta")
    assert office.shipped() == both(name)


def test_projects_that_share_only_their_start_stay_apart(office):
    for name, session in (("shop", "alpha"), ("blog", "beta")):
        office.work(repository := office.new(name), session)
        office.take(repository, session)
    assert office.shipped() == both("local/shop", "local/blog")


def test_unrelated_repositories_of_one_folder_name_stay_apart(office):
    work, play = office.new("work/api"), office.new("play/api", "Another\n")
    office.work(work, "alpha"), office.work(play, "beta")
    office.take(work, "alpha"), office.take(play, "beta")
    assert not office.take(work).stored and not office.take(play).stored
    assert office.shipped() == both("local/api", "local/api~2")


def moved(shop):
    shop.path = shop.path.rename(shop.path.with_name("store"))


RENAMES = {
    "origin added": (None, lambda shop: shop.git("remote", "add", "origin", "git@git.example.test:acme/shop"), SHOP),
    "origin renamed": ("acme/old", lambda shop: shop.git("remote", "set-url", "origin", "example.test:a/b"), "a/b"),
    "origin removed": (SHOP, lambda shop: shop.git("remote", "remove", "origin"), "local/shop"),
    "folder renamed": (None, moved, "local/store"),
}


@pytest.mark.parametrize(("origin", "rename", "name"), RENAMES.values(), ids=RENAMES)
def test_a_renamed_repository_keeps_its_mirror_and_its_sessions(office, origin, rename, name):
    shop = office.new("shop", origin=origin)
    office.work(shop, "alpha")
    office.take(shop, "alpha")
    rename(shop)
    office.work(shop, "beta")
    office.take(shop, "beta")
    assert office.shipped() == both(name)
    assert len(list(office.lake.store.mirrors.folder.glob("*.git"))) == 1
    assert office.lake.build().rows("blind_spots").is_empty()


def test_the_bundle_of_a_renamed_repository_with_two_clones_is_valid(office, tmp_path):
    shop = office.new("shop")
    office.work(shop, "alpha")
    office.take(shop, "alpha")
    RENAMES["origin added"][1](shop)
    office.take(shop), office.take(office.clone(shop, "two", origin=SHOP))
    write_bundle(office.lake.build(), str(tmp_path / "bundle"))
    assert open_bundle(office.lake.store, tmp_path / "bundle").rows("attributed_completions")["repo"].to_list() == [
        SHOP
    ]


@pytest.mark.parametrize(
    ("start", "origin", "name"), [("Another\n", None, "local/shop~2"), ("# A project\n", "acme/blog", "acme/blog")]
)
def test_a_stranger_in_the_old_place_is_not_copied_until_it_is_imported(office, caplog, start, origin, name):
    shop = office.new("shop")
    office.work(shop, "alpha")
    office.take(shop, "alpha")
    shutil.rmtree(shop.path)
    office.work(stranger := office.new("shop", start, origin), "beta")
    assert office.shipped() == [("alpha", "local/shop")]
    assert "holds another repository" in caplog.text
    office.take(stranger, "alpha", "beta")
    assert office.shipped() == both("local/shop", name)


def test_a_clone_that_is_behind_takes_nothing_away_even_in_the_old_place(office):
    forge = office.new("forge")
    stale = office.clone(forge, "stale", origin=SHOP)
    office.work(forge, "alpha")
    office.take(shop := office.clone(forge, "shop", origin=SHOP), "alpha")
    shutil.rmtree(shop.path)
    stale.path = stale.path.rename(shop.path)
    office.work(stale, "beta")
    office.take(stale, "beta")
    assert office.shipped() == both(SHOP)


def test_an_older_copy_in_the_old_place_takes_nothing_away(office):
    shutil.copytree((shop := office.new("shop")).path, backup := office.folder / "backup")
    office.work(shop, "alpha")
    office.take(shop, "alpha")
    shutil.rmtree(shop.path)
    backup.rename(shop.path)
    assert office.shipped() == [("alpha", "local/shop")]


def test_work_that_is_withdrawn_no_longer_counts(office):
    shop = office.new("shop")
    office.work(shop, "alpha")
    office.take(shop, "alpha")
    shop.git("reset", "--hard", "HEAD~")
    assert office.shipped() == []


@pytest.mark.parametrize(("cloned", "name"), [(False, "master"), (False, "stable"), (True, "master")])
def test_a_build_follows_the_default_branch_to_its_new_name(office, cloned, name):
    shop = office.clone(office.new("forge"), "shop") if cloned else office.new("shop")
    office.work(shop, "alpha")
    office.take(shop, "alpha")
    shop.git("branch", "--move", "main", name)
    shop.switch("feature", new=True)
    office.work(shop, "beta")
    assert office.shipped() == [("alpha", "local/shop")]
    office.take(shop, "beta")
    assert office.shipped() == [("alpha", "local/shop")]


def test_two_clones_may_know_the_default_branch_by_two_names(office):
    forge = office.new("forge")
    one = office.clone(forge, "one", origin=SHOP)
    forge.git("branch", "--move", "master")
    two = office.clone(forge, "two", origin=SHOP)
    office.work(one, "alpha"), office.work(two, "beta")
    office.take(one, "alpha"), office.take(two, "beta")
    assert office.shipped() == both(SHOP)
