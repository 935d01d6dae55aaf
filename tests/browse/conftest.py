"""The demo, and a depot in which three sessions were asked the same and one was told a customer's name."""

import shutil

import pytest

from sediment_assets.demo.organisation import Organisation, said, wrote
from sediment_assets.demo.story import plant
from sediment_assets.engine.build import Build
from sediment_assets.engine.lakehouse.policies import active_policy
from sediment_assets.engine.lakehouse.store import LOCAL_REMOTES, Store
from sediment_assets.engine.publishing.publish import finish
from sediment_assets.engine.snapshots import take_snapshot
from sediment_assets.ingest.files import ingest
from sediment_resources.settings import Settings

TOKEN = "postgres://depot:x7Kq2mZp9w@db/depot"


class Depot(Organisation):
    def new_id(self, kind):
        return f"depot-{super().new_id(kind)}"


def next_build(store):
    return Build(store, take_snapshot(store, active_policy(store), refresh=True))


def _asked_alike(org, depot):
    for session in ("a-reverted", "b-rewritten", "c-lasted"):
        code = f"def pallets_{session[0]}(orders):\n    return sorted(orders, key=weigh_{session[0]})\n"
        asked = [said("user", "Stack the pallets by weight.")]
        org.decide(org.call(session, asked, wrote(session, f"{session}.py", code)))
        depot.commit({f"{session}.py": code}, f"Stack pallets in {session}")
        depot.push(session)
        org.wait(hours=1)
        if session == "a-reverted":
            depot.git("revert", "--no-edit", "HEAD")
    depot.commit({"b-rewritten.py": "STACKING = 'by hand'\n"}, "Leave stacking to people")


def _told_a_name(org, depot):
    history = [said("user", "Print delivery labels."), said("assistant", "For whom?")]
    org.call("labels", history[:1], history[1])
    code = "def label():\n    return 'Zebulon Quarry, 12 Flint Lane'\n"
    history.append(said("user", "For our customer Zebulon Quarry."))
    org.decide(org.call("labels", history, reply := wrote("label", "label.py", code), inference_call_id="named"))
    history += [reply, {"role": "tool", "parts": [{"type": "tool_call_response", "id": "label", "result": "Done."}]}]
    org.call("labels", history, said("assistant", "The label names Zebulon."))
    org.call("labels", [said("user", "Now sort them.")], wrote("sort", "sort.py", "ORDER = ['street', 'number']\n"))
    depot.commit({"label.py": code, "sort.py": "ORDER = ['street', 'number']\n", ".env": f"{TOKEN}\n"}, "Add labels")
    depot.push("labels")


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browse")
    plant(store := Store(Settings(lakehouse=str(folder / "lakehouse"), org_id=None, allowed_clone_hosts=[])))
    depot = (org := Depot(folder, store.org_id)).repository("depot", repository_id="2")
    _asked_alike(org, depot)
    _told_a_name(org, depot)
    org.wait(days=31)
    depot.commit({"README.md": "# depot\n\nA month on.\n"})
    depot.push()
    store.objects.put_json(LOCAL_REMOTES, store.objects.get_json(LOCAL_REMOTES) | org.local_remotes)
    ingest(store, [str(org.write())])
    finish(next_build(store))
    return folder / "lakehouse"


@pytest.fixture
def store(built_once, tmp_path):
    """A copy, at the place that commands use."""
    shutil.copytree(built_once, tmp_path / "lakehouse")
    return Store()
