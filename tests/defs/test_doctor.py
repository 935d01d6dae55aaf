"""`sediment doctor` and `sediment home`."""

import json
import shutil
import socket
from pathlib import Path

import pytest
import yaml

from sediment_assets.defs.instance import dagster_home
from sediment_assets.engine.lakehouse.store import Store
from sediment_resources.settings import Settings, without_credentials


def faults(ran):
    return {finding["part"]: finding["status"] for finding in json.loads(ran.out) if finding["remedy"]}


def test_a_lost_mirror_is_a_warning_in_the_doctor_and_in_the_build(org, lake, sediment, caplog):
    org.repository("shop")
    lake.publish()
    assert faults(sediment("doctor", "--json")).keys() <= {"disk"}
    shutil.rmtree(lake.store.mirrors.folder)
    ran = sediment("doctor", "--json")
    assert (ran.code, faults(ran)["mirrors"]) == (0, "warning")
    lake.build()
    assert "is gone from" in caplog.text


@pytest.mark.parametrize(
    ("variable", "value", "part"),
    [
        ("SEDIMENT_SHARDS", "0", "settings"),
        ("SEDIMENT_LAKEHOUSE", f"{__file__}/lakehouse", "lakehouse"),
        ("SEDIMENT_LANDING", "nowhere", "landing"),
        ("SEDIMENT_VERIFIER_COMMANDS_FILE", "nowhere.toml", "verifiers"),
        ("SEDIMENT_NIGHTLY_CRON", "at night", "dagster"),
    ],
)
def test_a_fault_is_named_with_its_remedy(sediment, monkeypatch, variable, value, part):
    monkeypatch.setenv(variable, value)
    ran = sediment("doctor", "--json")
    assert (ran.code, faults(ran)[part]) == (1, "failed")
    assert variable in ran.out


def test_a_database_that_refuses_is_named_without_its_password(sediment, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SEDIMENT_POSTGRES_URL", f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/db")
        ran = sediment("doctor")
    assert "the check of dagster failed" in ran.err
    assert "hunter2" not in ran.out + ran.err


def test_messages_lose_their_credentials(monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "KEY123")
    assert without_credentials("<Id>KEY123</Id> at redis://:p@ss@host/0") == "<Id>***</Id> at redis://host/0"


def test_the_instance_follows_the_settings_until_the_user_takes_it_over(sediment, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME")
    config = Path(sediment("home").out.strip()) / "dagster.yaml"
    assert "storage" not in yaml.safe_load(config.read_text())
    dagster_home(Store(Settings(postgres_url="postgresql://me:hunter2@127.0.0.1/db")))
    assert yaml.safe_load(config.read_text())["storage"] == {
        "postgres": {"postgres_url": {"env": "SEDIMENT_POSTGRES_URL"}}
    }
    config.write_text("telemetry: {enabled: false}\n")
    dagster_home(Store())
    assert config.read_text() == "telemetry: {enabled: false}\n"
