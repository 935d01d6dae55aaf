import html
import json
import re
import shlex
import shutil
import socket

import pytest
from starlette.testclient import TestClient

import sediment_assets
from sediment_assets.browse.server import Site, address
from sediment_assets.engine.lakehouse.store import Store
from sediment_assets.ingest.quarantine import record_action
from tests.browse.conftest import TOKEN, next_build


@pytest.fixture
def client(store):
    shutil.rmtree(store.objects.path / "current")  # pages do not read it, and a quarantine would rewrite it
    return TestClient(Site(Store(read_only=True)).app, base_url="http://127.0.0.1:3100")


def links(page, path):
    return list(dict.fromkeys(map(html.unescape, re.findall(rf'href="({path}\?[^"#]*)', page))))


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("<main>")[2])).split())


def found(client, **search):
    page = client.get(address("/", **search)).text
    return [link.partition("=")[2] for link in links(page, "/session")]


def row_ids(table):
    return sediment_assets.load(table, allow_quarantined=True).frame()["row_id"].to_list()


def files(store):
    return sorted(store.objects.entries(""))


def test_sessions_are_searched_filtered_and_ordered(client):
    assert found(client, q="reordering product") == ["reorder"]
    assert found(client, q="multiplies") == found(client, q="cart-total") == ["cart-total"]
    assert found(client, q='"weight by"') == []
    assert found(client, q="weight", repo="demo/shop") == ["shipping-cost"]
    assert "none has all" in client.get("/?q=wishlist+coupons").text
    assert found(client, fate="reverted", model="model-b") == ["price-cache"]
    assert found(client, set="sft_repairs") == ["reorder"]
    assert {*found(client, order="worst")[:2]} == {"price-cache", "a-reverted"}
    assert "paste" not in found(client)
    for asked in ("/?order=up", "/?page=x", "/?q=" + "a" * 2001, "/set?name=kto&where=select+1"):
        assert client.get(asked).status_code == 400


def test_a_session_shows_its_marks_checks_commits_and_pull_request(client):
    page = client.get("/session?id=reorder").text
    [row] = sediment_assets.load("sft_turns", where="session_id = 'reorder'").frame().to_dicts()
    turns = re.split('<div class="message assistant', page)[1:]
    assert [">sft_turns</a>" in turn for turn in turns] == [mark["train"] for mark in row["marks"]]
    assert {mark["train"] for mark in row["marks"]} == {True, False}
    assert '<span class="added">+def to_reorder(products):' in page
    assert "Checks failed pytest passed pytest" in words(page)
    assert "+def to_reorder(products):" in client.get(*links(page, "/commit")).text

    worst = words(client.get("/session?id=price-cache").text)
    assert "The work was reverted." in worst
    assert "demo/shop#5 reverted undone by" in worst
    assert "assistant to avoid" in words(client.get("/session?id=cart-total").text)


def test_a_call_says_why_a_set_has_it_or_lacks_it(client):
    [reverted] = links(client.get("/session?id=price-cache").text, "/call")
    assert "sft_shipped not taught The work was reverted." in words(client.get(reverted).text)
    [shipped] = links(client.get("/session?id=shipping-cost").text, "/call")
    assert "sft_shipped trained Supervised" in words(client.get(shipped).text)
    assert reverted in links(client.get("/left-out?name=sft_shipped&reason=reverted").text, "/call")


def test_every_set_lists_its_rows_and_one_of_each_opens_without_a_write(client, store):
    before, shown = files(store), {}
    for link in links(client.get("/sets").text, "/set"):
        name, rows = link.partition("=")[2], links(client.get(link).text, "/row")
        assert sorted(row.rpartition("=")[2] for row in rows) == sorted(row_ids(name))
        shown[name] = client.get(rows[0]).raise_for_status().text if rows else ""
    task = words(shown["verified_tasks"])
    for part in ("statement Tell me which", "patch", "+def to_reorder", "FAIL_TO_PASS test_stock.py::test_reorder"):
        assert part in task
    assert "rejected assistant to avoid" in words(shown["dpo_human"])
    assert files(store) == before


def test_rows_are_searched_by_their_own_text_and_by_a_condition(client):
    def rows(**asked):
        return len(links(client.get(address("/set", **asked)).text, "/row"))

    assert (rows(name="kto", q="CART_TOTAL"), rows(name="kto", q="cart_total", where="not label")) == (2, 1)
    assert rows(name="kto", q="smallest") == 0  # a word of the prompt
    assert rows(name="nemo_gym_rollouts", q="to_reorder") == rows(name="rlvr_rollouts", q="to_reorder") == 1


def test_the_command_takes_the_ticked_rows_out_for_good(client, store, sediment, monkeypatch):
    monkeypatch.setattr("sediment_assets.cli.quarantine._print_holders", lambda *_: None)  # it reads every table
    ticked = {name: row_ids(name)[:2] for name in ("kto", "sft_turns", "dpo_human", "recovery", "verified_tasks")}
    pages = [client.get("/set", params={"name": name, "tick": ids}).text for name, ids in ticked.items()]
    for page in pages:
        command = re.search('class="command"><code>(.*?)</code>', page)[1]
        place, program, *arguments = shlex.split(html.unescape(command))
        assert (place, program) == (f"SEDIMENT_LAKEHOUSE={store.objects.root}", "sediment")
        assert sediment(*arguments).code == 0
    for name, ids in ticked.items():
        assert ids
        assert {client.get(address("/row", name=name, id=key)).status_code for key in ids} == {404}
    assert "run sediment build" in re.sub("<[^>]*>", "", client.get("/").text)
    build = next_build(store)
    assert [name for name, ids in ticked.items() if build.rows(name)["row_id"].is_in(ids).any()] == []


def test_a_quarantined_call_shows_nowhere_from_the_next_request_on(client, store):
    session = client.get("/session?id=labels").text
    names = ("sft_shipped", "sft_turns", "kto", "rlvr_rollouts", "diff_sft_curated")
    lists = [address("/set", name=name, session="labels") for name in names]
    rows = [row for link in lists for row in links(client.get(link).text, "/row")]
    addresses = ["/?q=customer", "/session?id=labels", *lists, *rows, *links(session, "/(?:call|commit)")]

    def telling():
        return {link.partition("?")[0] for link in addresses if "Zebulon" in client.get(link).text}

    assert telling() == {"/", "/session", "/row", "/call", "/commit"}
    record_action(store, "quarantine", "inference_calls", ["named"], "names a customer")
    assert telling() == set()
    assert found(client, q="Zebulon") == sediment_assets.recall("Zebulon") == sediment_assets.recall("delivery") == []
    assert "For whom?" in client.get("/session?id=labels").text
    assert "holds lines of a quarantined call" in client.get(*links(session, "/commit")).text

    record_action(store, "quarantine", "repository", ["demo/depot"], "not ours")
    assert {client.get(link).status_code for link in ("/session?id=labels", *links(session, "/commit"))} == {404}
    assert "depot" not in client.get("/").text


def test_an_erasure_reaches_a_running_server(client, sediment):
    assert "Zebulon" in client.get("/session?id=labels").text
    assert sediment("erase", "--session", "labels", "--reason", "asked for", "--apply").code == 0
    page = client.get("/session?id=labels").text
    assert ("Zebulon" in page, "run `sediment build`" in page) == (False, True)


def test_only_a_linked_commit_is_shown_and_without_its_secrets(client):
    [link] = links(client.get("/session?id=labels").text, "/commit")
    assert TOKEN.replace("x7Kq2mZp9w", "[REDACTED_CREDENTIAL]") in client.get(link).text
    assert client.get("/commit?repo=demo/depot&sha=main").status_code == 404


def test_it_answers_no_other_site_and_takes_no_write(client):
    others = [{"host": "evil.example.test"}, {"host": "localhost.example.test"}, {"origin": "http://127.0.0.1:1"}]
    for headers in (*others, {"sec-fetch-site": "cross-site"}, {"sec-fetch-site": "same-site"}):
        assert client.get("/", headers=headers).status_code == 403
    own = client.get("/", headers={"host": "localhost:8000", "sec-fetch-site": "same-origin"})
    assert (own.status_code, "default-src 'none'" in own.headers["content-security-policy"]) == (200, True)
    assert client.post("/").status_code == 405


def test_the_command_names_what_keeps_it_from_serving(store, sediment, monkeypatch):
    assert "no visible call of the session paste" in sediment("browse", "paste").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "give another with --port" in sediment("browse", "--port", taken.getsockname()[1]).err
    monkeypatch.setenv("SEDIMENT_LAKEHOUSE", "unbuilt")
    Store()
    assert "run `sediment build`" in sediment("browse").err


def test_recall_needs_no_store_and_puts_what_lasted_first(store, sediment):
    hits = sediment("recall", "how were pallets stacked?", "--json").json
    assert [(hit["session_id"], hit["fate"], hit["score"]) for hit in hits] == [
        ("c-lasted", "lasted", 1.5),
        ("b-rewritten", "rewritten", 0.75),
        ("a-reverted", "reverted", 0.5),
    ]
    [hit] = sediment_assets.recall("weight", repo="Demo/Shop")
    assert (hit.session_id, hit.pr_number, hit.summary) == ("shipping-cost", 4, "Charge for shipping by weight.")
    assert [hit.session_id for hit in sediment_assets.recall("weight", outcomes=["reverted"])] == ["a-reverted"]
    assert "they are of demo/depot, demo/shop" in sediment("recall", "weight", "--repo", "demo/shed").err


def test_show_prints_a_conversation_with_its_marks(store, sediment):
    chosen = "sft_turns", "--where", "session_id = 'reorder'"
    row, text = json.loads(sediment("show", *chosen, "--json").out), sediment("show", *chosen, "--text").out
    marks = [(("context", "trained")[mark["train"]], mark["reason"]) for mark in row["marks"]]
    assert re.findall(r"(?m)^assistant \((\w+): (\w+)\)$", text) == marks
    assert "\n┃ +def to_reorder(products):\n" in text
    assert "\nuser\n│ Tell me which products to reorder.\n" in text
    for table in ("inference_calls", "rollouts", "nemo_gym_rollouts", "diff_sft_verified", "verified_tasks"):
        assert re.search("(?m)^[│┃] [+]def ", sediment("show", table, "--text").out), table
    assert sediment("show", "kto", "--text", "--json").code == 2
