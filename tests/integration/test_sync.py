"""Three laptops, with keys that can only add objects under their own prefixes, and one lakehouse on S3."""

import gzip
import io
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import boto3
import polars as pl
import pytest

from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import find_policy
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.sync.inbox import receive, waiting
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone
from sediment_resources.settings import Settings
from tests.integration.servers import PATIENCE_SECONDS
from tests.sync.laptops import START, TOKEN, UNSET, Laptop, code

SESSIONS = 4
COMMAND = "from sediment_assets.cli import main; main()"
KILLED = """
import itertools, os, signal
from sediment_assets.sync.ledger import Ledger
count, step = itertools.count(1), Ledger.{0}
Ledger.{0} = lambda *given: os.kill(os.getpid(), signal.SIGKILL) if next(count) == 2 else step(*given)
"""


def write_only_keys(s3, bucket, sender):
    right = {
        "Effect": "Allow",
        "Action": "s3:PutObject",
        "Resource": f"arn:aws:s3:::{bucket}/lakehouse/inbox/{sender}/*",
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [right]})
    sts = boto3.client("sts", "us-east-1", endpoint_url=s3.url)
    keys = sts.assume_role(RoleArn="arn:minio:iam:::role/laptop", RoleSessionName=sender, Policy=policy)["Credentials"]
    names = {"aws_access_key_id": "AccessKeyId", "aws_secret_access_key": "SecretAccessKey"}
    return {name: keys[key] for name, key in (names | {"aws_session_token": "SessionToken"}).items()}


def run(laptop, *args, script=COMMAND, **env):
    inherited = {name: value for name, value in os.environ.items() if name not in UNSET}
    options = {"env": inherited | laptop.env | env, "capture_output": True, "text": True, "timeout": PATIENCE_SECONDS}
    return subprocess.run([sys.executable, "-c", script, "sync", *map(str, args)], **options)


def texts(store):
    for key in store.objects.keys(""):
        content = store.objects.get(key)
        if key.endswith(".parquet"):
            yield repr(pl.read_parquet(io.BytesIO(content)).rows())
        else:
            yield repr(gzip.decompress(content) if key.endswith(".gz") else content)


def test_three_laptops_give_the_build_of_a_direct_import(s3, lake, tmp_path):
    bucket, server = lake.store.objects.bucket, Laptop(tmp_path / "server").shop
    laptops = {name: Laptop(tmp_path / name) for name in ("ada", "bob", "eve")}
    server.clock = lambda: START + timedelta(hours=1)
    for sender, laptop in laptops.items():
        keys = write_only_keys(s3, bucket, sender)
        laptop.env |= {name.upper(): value for name, value in keys.items()}
        for name in (f"{sender}{number}" for number in range(SESSIONS)):
            (session := laptop.session(name)).run("env", f"GITHUB_TOKEN={TOKEN}")
            session.assistant("That is the environment.")
            laptop.save(session)
        server.commit({f"{sender}{number}.py": code(f"{sender}{number}") for number in range(SESSIONS)})
    client = boto3.client("s3", endpoint_url=s3.url, **keys)
    for refused in (
        lambda: client.list_objects_v2(Bucket=bucket),
        lambda: client.get_object(Bucket=bucket, Key="lakehouse/lakehouse.json"),
        lambda: client.put_object(Bucket=bucket, Key="lakehouse/inbox/ada/x", Body=b""),
    ):
        with pytest.raises(client.exceptions.ClientError, match="AccessDenied"):
            refused()

    def work(sender):
        laptop = laptops[sender]
        assert run(laptop, "add", laptop.shop.path, "--as", sender).returncode == 0
        if sender == "ada":  # while it packs, and then between an upload and its record
            for step in ("set_packed", "remove"):
                assert run(laptop, script=KILLED.format(step) + COMMAND).returncode == -signal.SIGKILL
        if sender == "bob":
            assert "nothing is lost" in run(laptop, AWS_SECRET_ACCESS_KEY="dummy-but-wrong").stderr
        elsewhere = {"AWS_ENDPOINT_URL": "no address", "SEDIMENT_LAKEHOUSE": "s3://other"}
        for options in ([], ["--again"]) if sender == "eve" else ([],):
            assert (ran := run(laptop, *options, **elsewhere)).returncode == 0, ran.stderr

    with ThreadPoolExecutor() as threads:
        list(threads.map(work, laptops))
    assert len(waiting(lake.store)) == len(laptops) * SESSIONS
    assert not any(TOKEN in text for text in texts(lake.store))
    assert receive(lake.store)[1] == waiting(lake.store) == []

    direct, shown = Store(Settings(lakehouse=str(tmp_path / "direct"))), []
    transcripts = [file for laptop in laptops.values() for file in find_files(str(laptop.home / ".claude"))]
    for store, files in ((lake.store, []), (direct, transcripts)):
        import_clone(store, registration_of(Clone.at(server.path)), files)
        lake.store, build = store, Build(store, take_snapshot(store, find_policy(store, None), refresh=True))
        shown.append([lake.shown(name, build) for name in ("sft_shipped", "sft_trajectories", "edit_survivals")])
        assert any(TOKEN in text for text in texts(store)) == (store is direct)
    assert shown[0] == shown[1]
    assert [len(rows) for rows in shown[0]] == [len(laptops) * SESSIONS] * 3
