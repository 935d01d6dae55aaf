"""A month in the life of a synthetic shop, in which each kind of evidence turns up once."""

from pathlib import Path

from sediment_assets.demo.organisation import Hosted, Organisation, said, wrote
from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript
from sediment_assets.engine.lakehouse.store import DEMO_ORG_ID, LOCAL_REMOTES, Store
from sediment_assets.errors import InputError
from sediment_assets.facts import repositories
from sediment_assets.ingest.files import ingest
from sediment_assets.ingest.importing import import_clone, registration_of
from sediment_assets.shapes.codec import Row
from sediment_resources.drafts import draft_in
from sediment_resources.inputs import find_files
from sediment_resources.mirror.clone import Clone

SYSTEM = said("system", "You are a coding agent. Make the smallest change that does what is asked.")

TOTAL = "def cart_total(items):\n    return sum(item.price * item.quantity for item in items)\n"
TOTAL_BY_PRICE = "def cart_total(items):\n    return sum(item.price for item in items)\n"
TAX = "def with_tax(amount, rate):\n    return round(amount * (1 + rate), 2)\n"
TAX_UNROUNDED = "def with_tax(amount, rate):\n    return amount + amount * rate / 100\n"
COUPON = "def apply_coupon(total, coupon):\n    return max(total - coupon.discount, 0)\n"
SHIPPING = "def shipping_cost(weight_kg):\n    return 4.5 if weight_kg < 2 else 4.5 + 1.2 * weight_kg\n"
CLONE, TRANSCRIPT = "stock", "reorder.jsonl"
REORDER = "def to_reorder(products):\n    return [product for product in products if product.stock < product.minimum]\n"
REORDER_TEST = """\
from types import SimpleNamespace as Product

from reorder import to_reorder


def test_reorder():
    low, full = Product(stock=1, minimum=2), Product(stock=2, minimum=2)
    assert to_reorder([low, full]) == [low]
"""
PRICE_CACHE = "def price_of(sku, cache={}):\n    return cache.setdefault(sku, look_up_price(sku))\n"
WISHLIST = "def add_to_wishlist(customer, product):\n    customer.wishlist.append(product.sku)\n"


def _write(org: Organisation, session: str, task: str, path: str, code: str, model: str = "model-a") -> Row:
    org.wait(minutes=2)
    return org.call(session, [SYSTEM, said("user", task)], wrote(org.new_id("tool"), path, code), model=model)


def _conclude(org: Organisation, call: Row, words: str) -> None:
    [reply] = call["output_messages"]
    result = {
        "role": "tool",
        "parts": [{"type": "tool_call_response", "id": reply["parts"][0]["id"], "result": "Done."}],
    }
    history = [*call["input_messages"], reply, result]
    org.call(call["session_id"], history, said("assistant", words), model=call["model"])


def _commit(shop: Hosted, session: str, path: str, code: str, message: str, result: str = "passed") -> None:
    shop.org.wait(minutes=3)
    shop.commit({path: code}, message)
    shop.push(session)
    shop.ci(result)


def _refused_then_accepted(org: Organisation, shop: Hosted) -> None:
    shop.switch("cart-total", new=True)
    refused, accepted = (
        _write(org, "cart-total", "Add a function for the cart's total.", "cart.py", code)
        for code in (TOTAL_BY_PRICE, TOTAL)
    )
    first = org.decide(refused, accepted=False)
    org.about_edit("rejected_edits", refused, proposed=TOTAL_BY_PRICE, raw={"feedback": "Mind the quantities."})
    second = org.decide(accepted)
    calls = {"rejected_call_id": first["call_id"], "accepted_call_id": second["call_id"]}
    org.about_edit("retry_linkages", accepted, tool_name="Write", **calls)
    _conclude(org, accepted, "cart_total multiplies each price by its quantity.")
    org.about_edit("edit_observations", accepted, applied_text=TOTAL, observed_file_text=TOTAL)
    _commit(shop, "cart-total", "cart.py", TOTAL, "Add the cart's total")
    shop.merge_pull_request(1, "cart-total")
    shop.report_pull_request(1, "merged", "approved")


def _red_then_green(org: Organisation, shop: Hosted) -> None:
    shop.switch("tax", new=True)
    for code, message, result in ((TAX_UNROUNDED, "Add tax", "failed"), (TAX, "Round the taxed amount", "passed")):
        org.decide(_write(org, "tax", "Add tax to an amount.", "tax.py", code, "model-b"))
        _commit(shop, "tax", "tax.py", code, message, result)
    shop.merge_pull_request(2, "tax", squash=True)
    shop.report_pull_request(2, "merged", "changes_requested", "approved")


def _accepted_in_part(org: Organisation, shop: Hosted) -> None:
    """One reply writes two files. A person keeps the first and refuses the second, and asks again."""
    shop.switch("coupons", new=True)
    task = "Support coupons."
    reply = wrote(org.new_id("tool"), "coupons.py", COUPON)
    reply["parts"] += wrote(refused := org.new_id("tool"), "cart.py", "pass\n")["parts"]
    partly = org.call("coupons", [SYSTEM, said("user", task)], reply)
    org.decide(partly)
    org.decide(partly, accepted=False, call_id=refused, file_path="cart.py")
    _commit(shop, "coupons", "coupons.py", COUPON, "Add coupons")
    check = "def is_expired(coupon, today):\n    return coupon.valid_until < today\n"
    org.decide(_write(org, "coupons", task, "expiry.py", check))
    _commit(shop, "coupons", "expiry.py", check, "Let coupons expire")
    shop.merge_pull_request(3, "coupons")
    shop.report_pull_request(3, "merged", "approved")


def _kept_without_asking(org: Organisation, shop: Hosted) -> None:
    shop.switch("shipping", new=True)
    call = _write(org, "shipping-cost", "Charge for shipping by weight.", "shipping.py", SHIPPING, "model-b")
    org.decide(call, explicit=False)
    org.about_edit("edit_observations", call, applied_text=SHIPPING, observed_file_text=SHIPPING)
    _commit(shop, "shipping-cost", "shipping.py", SHIPPING, "Charge for shipping")
    shop.merge_pull_request(4, "shipping", squash=True)
    shop.report_pull_request(4, "merged")


def _green_but_reverted(org: Organisation, shop: Hosted) -> None:
    shop.switch("price-cache", new=True)
    org.decide(_write(org, "price-cache", "Make price look-ups faster.", "prices.py", PRICE_CACHE, "model-b"))
    _commit(shop, "price-cache", "prices.py", PRICE_CACHE, "Cache prices")
    shop.merge_pull_request(5, "price-cache", squash=True)
    shop.report_pull_request(5, "merged", "approved")
    org.wait(hours=5)
    shop.git("revert", "--no-edit", "HEAD")
    shop.push()


def _never_committed(org: Organisation, shop: Hosted) -> None:
    org.decide(_write(org, "wishlist", "Let customers keep a wishlist.", "wishlist.py", WISHLIST))
    org.wait(days=20)
    shop.commit({"README.md": "# shop\n\nA synthetic shop.\n"}, "Describe the shop")
    shop.push()


def tell(org: Organisation) -> None:
    shop = org.repository("shop", repository_id="1")
    identity = {name: value for name, value in shop.fields.items() if name != "repo"}
    org.add("repository_renames", identity | {"old_repo": f"{org.org_id}/store", "new_repo": shop.fields["repo"]})
    for scene in (
        _refused_then_accepted,
        _red_then_green,
        _accepted_in_part,
        _kept_without_asking,
        _green_but_reverted,
        _never_committed,
    ):
        org.wait(days=1)
        scene(org, shop)
    leak = org.call("paste", [said("user", "Here is the customer list.")], said("assistant", "Thank you."))
    order = {"fact_table": "inference_calls", "fact_id": leak["inference_call_id"], "action": "quarantine"}
    org.add("quarantine_records", order | {"reason": "holds personal data"})


def _worked_on_a_laptop(org: Organisation) -> None:
    """A clone that no forge reports on, and the transcript of the session that changed it."""
    clone = Repository(org.folder / CLONE, lambda: org.now)
    clone.commit({"README.md": "# stock\n", "test_stock.py": REORDER_TEST}, "Start")
    transcript = Transcript("reorder", cwd="/src/stock", now=org.now, model="model-a")
    transcript.user("Tell me which products to reorder.")
    transcript.assistant(search := transcript.tool("Grep", pattern="stock"))
    transcript.result(search, "README.md:1:# stock")
    transcript.run("pytest -q | tail -2", "FAILED test_stock.py::test_reorder - ImportError\n1 failed in 0.02s")
    transcript.edit("reorder.py", "", REORDER, say="I will compare each product's stock with its minimum.")
    transcript.run("pytest -q", "1 passed in 0.02s")
    transcript.assistant("to_reorder lists the products that are below their minimum.")
    org.wait(minutes=10)
    clone.commit({"reorder.py": REORDER}, "List the products to reorder")
    name = {"host": "local", "repo": f"local/{CLONE}"}
    org.verified(clone, f"{repositories.CLONE}local local/{CLONE}", ["test_stock.py::test_reorder"], **name)
    (org.folder / TRANSCRIPT).write_bytes(transcript.encode())


def _write_story(store: Store, folder: Path) -> None:
    """The folder appears whole, and is never written again, since the user may have worked in it."""
    with draft_in(folder.parent, ".demo-") as draft:
        tell(org := Organisation(draft, store.claim(DEMO_ORG_ID)))
        _worked_on_a_laptop(org)
        org.write()
        remotes = {url: str(folder / Path(path).relative_to(draft)) for url, path in org.local_remotes.items()}
        store.objects.put_json(LOCAL_REMOTES, remotes)
        draft.rename(folder)


def plant(store: Store) -> None:
    """Put the story's facts in a lakehouse that holds no others. The same story gives the same commits every time."""
    if not store.holds_demo and any(store.facts().counts().values()):
        raise InputError(f"{store.objects.root} holds other facts; set SEDIMENT_LAKEHOUSE to a new folder for the demo")
    if store.org_id not in (None, DEMO_ORG_ID):  # its real facts would follow
        raise InputError(
            f"{store.objects.root} serves the organisation {store.org_id}; "
            "for the demo, unset SEDIMENT_ORG_ID and set SEDIMENT_LAKEHOUSE to a new folder"
        )
    if not (folder := store.local_folder / "demo").exists():
        _write_story(store, folder)
    elif not store.holds_demo:
        raise InputError(f"{folder} is not the demo's; move it, or set SEDIMENT_LAKEHOUSE to a new folder")
    store.holds_demo = False  # for this handle alone, through which the story comes in
    ingest(store, [str(folder / "facts")])
    import_clone(store, registration_of(Clone.at(folder / CLONE)), find_files(str(folder / TRANSCRIPT)))
