"""The real daemon, on S3 and PostgreSQL, with no one watching."""

import polars as pl

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.publishing.builds import current_build
from sediment_assets.engine.publishing.current import current_table
from sediment_resources.objects import objects_at
from tests.integration.servers import wait_for

CODE = "def total(cart):\n    return sum(item.price for item in cart)\n"


def test_a_dropped_file_and_a_quarantine_each_lead_to_a_build(s3, postgres, org, lake, machines, monkeypatch):
    def published(revision, calls):
        if (record := current_build(lake.store)) is None or record.quarantine_revision != revision:
            return False
        table = current_table(lake.store, "sft_curated")
        return table.latest().label == record.build_id and pl.read_delta(table.uri).height == calls

    shop = org.repository("shop")
    call = org.call("total", [said("user", "Add a total.")], wrote("tool-1", "cart.py", CODE))
    shop.commit({"cart.py": CODE})
    shop.push("total")
    lake.publish()
    assert published(revision=0, calls=0)

    landing = objects_at(lake.store.objects.root.replace("/lakehouse", "/landing"))
    monkeypatch.setenv("SEDIMENT_LANDING", landing.root)
    monkeypatch.setenv("DAGSTER_HOME", home := machines.run("server", "home").stdout.strip())
    machines.start("server", "run", "--workspace", f"{home}/workspace.yaml", command="dagster-daemon")

    org.decide(call)
    landing.put("monday/developer_decisions.jsonl", (org.write() / "developer_decisions.jsonl").read_bytes())
    wait_for(lambda: published(revision=0, calls=1), "a build of the dropped file")

    hiding = machines.run("operator", "quarantine", "inference_calls", call["inference_call_id"], "--reason", "a test")
    assert hiding.returncode == 0, hiding.stderr
    wait_for(lambda: published(revision=1, calls=0), "a build without the quarantined call")
