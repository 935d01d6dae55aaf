"""Real servers on loopback, and the product's commands as processes of their own."""

import os
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
import sqlalchemy

from tests.integration.servers import (
    KEY,
    PASSWORD,
    PATIENCE_SECONDS,
    S3,
    SECRET,
    free_port,
    postgresql,
    program,
    running,
)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        server = S3(tmp_path_factory.mktemp("minio"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def postgres_server():
    with postgresql() as server:
        yield server


@pytest.fixture
def s3(s3_server, isolated, monkeypatch, tmp_path):
    """Puts the lakehouse in a new bucket. Ask for it before `lake`."""
    s3_server.client.create_bucket(Bucket=(bucket := uuid.uuid4().hex))
    settings = {
        "SEDIMENT_LAKEHOUSE": f"s3://{bucket}/lakehouse",
        "AWS_ENDPOINT_URL": s3_server.url,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    return s3_server


@pytest.fixture
def postgres(postgres_server, isolated, monkeypatch):
    """Puts the Dagster instance in a new database."""
    (url, engine), database = postgres_server, f"d{uuid.uuid4().hex}"
    with engine.connect() as connection:
        connection.execute(sqlalchemy.text(f"CREATE DATABASE {database}"))
    monkeypatch.setenv("SEDIMENT_POSTGRES_URL", f"{url}/{database}")
    monkeypatch.delenv("DAGSTER_HOME")
    return sqlalchemy.create_engine(f"{url}/{database}", poolclass=sqlalchemy.NullPool)


@pytest.fixture
def redis(isolated, monkeypatch, tmp_path):
    port = free_port()
    command = [
        program("redis-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        "--requirepass",
        PASSWORD,
    ]
    with running(command, tmp_path / "redis.log", port):
        monkeypatch.setenv("SEDIMENT_CELERY_BROKER", f"redis://:{PASSWORD}@127.0.0.1:{port}/0")
        yield


@pytest.fixture
def machines(tmp_path):
    """Runs `sediment` as if on other machines: each has a working folder, a cache and temporary files of its own."""

    def place(machine, args, command="sediment"):
        (folder := tmp_path / "machines" / machine).mkdir(parents=True, exist_ok=True)
        argv = [str(Path(sys.executable).with_name(command)), *map(str, args)]
        return argv, {"cwd": folder, "env": os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}}

    def run(machine, *args):
        command, options = place(machine, args)
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)

    def start(machine, *args, port=None, **which):
        argv, options = place(machine, args, **which)
        return stack.enter_context(running(argv, options["cwd"] / "log", port, **options))

    with ExitStack() as stack:
        yield SimpleNamespace(run=run, start=start, folder=tmp_path / "machines")
