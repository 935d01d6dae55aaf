"""What laptops have delivered, and deliver again."""

import gzip
from datetime import timedelta

from sediment_assets.sync.inbox import waiting
from tests.erase.scene import PRIVATE, TEXT, WORD, holding
from tests.sources.examples import Rollout
from tests.sync.conftest import laptop  # noqa: F401
from tests.sync.laptops import START


def test_waiting_deliveries_lose_the_text_and_keep_their_facts(laptop, lake, sediment, tmp_path):  # noqa: F811
    (session := laptop.session("one")).run("cat notes", TEXT)
    session.assistant("Read.")
    laptop.save(session)
    assert sediment("sync").code == 0
    [key] = waiting(lake.store)
    content = gzip.decompress(lake.store.objects.get(key))
    lake.store.objects.put("inbox/bob/cut.jsonl.gz", gzip.compress(content)[:-8])
    (tmp_path / "text").write_text(TEXT)
    asked = "erase", "--text-file", tmp_path / "text", "--reason", "leak"
    assert "2 waiting deliveries" in sediment(*asked).out
    assert sediment(*asked, "--apply").code == 0
    assert holding(lake.store.objects, WORD) == waiting(lake.store) == []
    assert len(lake.shown("inference_calls")) == 4


def test_an_erased_sender_delivers_nothing_more(laptop, lake, sediment):  # noqa: F811
    def send():
        thread = Rollout(
            str(laptop.shop.path), START + timedelta(days=len(sent)), tools=[{"name": f"{PRIVATE}{len(sent)}"}]
        )
        thread.user(f"About {PRIVATE}")
        thread.call(PRIVATE, "{}")
        sent.append(laptop.save(thread))
        assert sediment("sync").code == 0
        return sediment("sync", "receive", "--json").json["stored"]

    sent = []
    assert send()["tool_definitions"]
    assert sediment("erase", "--user", "ada", "--reason", "left", "--apply").code == 0
    assert send() == {}
    assert holding(lake.store.objects, PRIVATE) == []
