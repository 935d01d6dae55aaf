"""A lakehouse on S3, seen from several machines, and when the store goes away."""

import shutil

import polars as pl

from sediment_assets.demo.repository import Repository
from sediment_assets.demo.story import tell
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.publishing.builds import latest_build
from sediment_resources.mirror.clone import Clone
from sediment_resources.mirror.history import MirrorHistory
from sediment_resources.settings import Settings
from tests.integration.servers import KEY, wait_for


def mirrors_of(folder):
    return Store(Settings(mirror_path=folder)).mirrors


def test_any_machine_restores_a_mirror_with_all_that_any_other_has_seen(s3, org, tmp_path):
    clone = Repository(tmp_path / "clone", lambda: org.now)
    first, second, new = (mirrors_of(tmp_path / name) for name in ("first", "second", "new"))
    clone.commit({"a.py": "1\n"})
    dropped = clone.commit({"a.py": "2\n"})
    first.copy("shop", Clone.at(clone.path))
    seen = first.state("shop")

    clone.git("reset", "--hard", "HEAD^")
    head = clone.commit({"a.py": "3\n"})
    second.copy("shop", Clone.at(clone.path))
    state = second.state("shop")
    assert state["refs"] == {"refs/heads/main": head, f"refs/kept/{dropped}": dropped}

    shutil.rmtree(clone.path)
    assert first.state("shop") == new.state("shop") == state
    [(_, patch, _)] = MirrorHistory(new, {"shop": {"shop": seen["refs"]}}).diffs("shop", [(None, dropped)])
    assert patch.endswith(b"-1\n+2\n")
    new.git("shop").run("fsck")


def test_a_shallow_mirror_is_restored_as_one(s3, org, tmp_path):
    origin = Repository(tmp_path / "origin", lambda: org.now)
    heads = [origin.commit({"a.py": f"{number}\n"}) for number in range(3)]
    origin.git("clone", "--depth=1", origin.path.as_uri(), str(tmp_path / "clone"))
    first, new = mirrors_of(tmp_path / "first"), mirrors_of(tmp_path / "new")
    first.copy("shop", Clone.at(tmp_path / "clone"))
    state = first.state("shop")
    commits = MirrorHistory(new, {"shop": {"shop": state["refs"]}}).commits("shop")
    assert [(sha, cut) for sha, _, _, cut in commits] == [(heads[-1], True)]


def test_when_the_store_goes_away_readers_keep_the_last_build(s3, org, lake, machines):
    def current():
        return (
            pl.read_delta(lake.store.objects.uri("current/sft_curated"))["metadata"].struct["completion_id"].to_list()
        )

    tell(org)
    lake.publish()
    before, record = current(), latest_build(lake.store)
    assert machines.run("operator", "quarantine", "inference_calls", before[0], "--reason", "a test").returncode == 0
    served = current()
    assert sorted(served) == sorted(before[1:])

    written = len(lake.store.objects.keys("generations"))
    build = machines.start("operator", "build")
    wait_for(lambda: len(lake.store.objects.keys("generations")) > written + 6, "the build to write")
    s3.stop()
    try:
        wait_for(lambda: build.poll() is not None, "the build to give up")
    finally:
        s3.start()
    log = (machines.folder / "operator" / "log").read_text()
    assert build.returncode == 1
    assert log.splitlines()[-1].startswith("error: ") and "Traceback" not in log, log
    assert (current(), latest_build(lake.store)) == (served, record)

    again = machines.run("another", "build")
    assert again.returncode == 0, again.stderr
    assert (sorted(current()), latest_build(lake.store).quarantine_revision) == (
        sorted(served),
        record.quarantine_revision + 1,
    )


def test_a_refused_key_is_one_line_without_the_key(s3, machines, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-but-wrong")
    for command in ("facts", "doctor"):
        ran = machines.run("operator", command)
        assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1)
        assert KEY not in ran.stdout + ran.stderr


def test_a_prefix_may_hold_what_ends_a_url_and_markers_are_no_inputs(s3, org, sediment, monkeypatch):
    bucket = Store().objects.bucket
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", f"s3://{bucket}/team #1?/100%")
    org.repository("shop")
    pushes = (org.write() / "pushes.jsonl").read_bytes()
    inputs = {"in#/": b"", "in#/pushes/": b"", "in#/a_$folder$": b"", "in#/pushes/.0.crc": b"x", "in#/pushes/0": pushes}
    for key, content in inputs.items():
        s3.client.put_object(Bucket=bucket, Key=key, Body=content)
    summary = sediment("ingest", f"s3://{bucket}/in#", "--json").json
    assert (summary["files"], summary["stored"], summary["rejected"]) == ({"read": 1}, {"pushes": 1}, {})
    assert sediment("facts", "--json").json["pushes"] == 1
    keys = (item["Key"] for item in s3.client.list_objects_v2(Bucket=bucket)["Contents"])
    assert {key.partition("/")[0] for key in keys} == {"lakehouse", "in#", "team #1?"}
