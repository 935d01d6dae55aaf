"""Other users and git see nothing of a lakehouse, unless it is shared on purpose."""

import os
import stat
import subprocess

import pytest

from sediment_resources.lakehouse import Lakehouse
from sediment_resources.objects import Bucket
from sediment_resources.settings import Settings


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def staged():
    return subprocess.run(["git", "add", "-A", "--dry-run"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("before", "after"), [(None, 0o700), (0o755, 0o700), (0o2775, 0o2770), (0o2750, 0o2750)])
def test_a_new_lakehouse_is_its_owners_or_its_groups(tmp_path, before, after):
    if before:
        (tmp_path / "lakehouse").mkdir()
        (tmp_path / "lakehouse").chmod(before)
    Lakehouse(Settings()).objects.put("facts/file", b"text")
    assert (mode(tmp_path / "lakehouse"), staged()) == (after, "")


def test_one_below_a_shared_folder_is_not_shared_by_that(tmp_path):
    tmp_path.chmod(0o2775)
    assert mode(Lakehouse(Settings()).local_folder) & 0o777 == 0o700


def test_the_owners_later_choice_holds(tmp_path):
    Lakehouse(Settings()).local_folder.chmod(0o750)
    assert mode(Lakehouse(Settings()).local_folder) == 0o750


@pytest.mark.parametrize("inside", [None, [], ["acme-shop-0123456789abcdef.git", "acme-shop-0123456789abcdef.lock"]])
def test_a_mirror_path_is_private_too(tmp_path, inside):
    mirrors = tmp_path / "mirrors"
    if inside is not None:
        mirrors.mkdir()
    for name in inside or ():
        (mirrors / name).touch()
    Lakehouse(Settings(mirror_path=mirrors))
    assert (mode(mirrors), staged()) == (0o700, "")


def test_a_mirror_path_with_the_users_files_is_left_as_it_is(tmp_path):
    (mirrors := tmp_path / "work").mkdir()
    (mirrors / "notes.txt").touch()
    Lakehouse(Settings(mirror_path=mirrors))
    assert (mode(mirrors), staged()) == (0o755, "add 'work/notes.txt'\n")


def test_the_cache_of_a_lakehouse_on_s3_is_private_also_if_it_was_there(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(Bucket, "get_json", lambda self, key: {"format_version": 1})
    cache = Lakehouse(settings := Settings(lakehouse="s3://evidence/lakehouse")).local_folder
    assert (mode(cache), staged(), cache.is_relative_to(tmp_path)) == (0o700, "", True)
    cache.chmod(0o755)
    assert mode(Lakehouse(settings).local_folder) == 0o700
