import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.sources.speech import spoken
from sediment_assets.tables.tasks.flags import flags_of, unstated_names


def added(path, text):
    lines = "".join(f"+{line}\n" for line in text.splitlines())
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1 @@\n{lines}"


CODE = "def cart_total(items, rounding=2):\n    result = sum(item.price for item in items)\n    return round(result)"
PATCH = added("cart.py", CODE)
STATEMENTS = {
    "The cart's total ignores the quantities.": [],
    "购物车的总价没有考虑数量": [],
    "Round the total as docs/money.md says.": [],
    "Round the total as @.context/review.md says.": ["needs_context"],
    "yes, do it": ["needs_context"],
    "Okay, put that helper into the core package then": ["needs_context"],
    "Fix the failing checkout job. I've attached the logs.": ["needs_context"],
    "fix https://git.example.test/shop/issues/7": ["needs_context"],
    f"Put this in the cart:\n```\n{CODE.replace('    ', '  ')}\n```": ["holds_solution"],
    "Give the cart `def cart_total(items, rounding=2):`": [],
}


@pytest.mark.parametrize(("statement", "flags"), STATEMENTS.items())
def test_flags(statement, flags):
    assert flags_of(statement, PATCH, [], known={"docs/money.md"}) == flags


def test_names_count_if_they_are_new_and_used_and_unstated():
    tests = added("test_cart.py", "import cart\nresult = cart.cart_total(items, rounding=0)  # not discount")
    patch = added("cart.py", f"{CODE}\ndiscount = 0")
    assert unstated_names("Sum it up.", patch, tests, {}) == ["cart", "cart_total", "rounding"]
    assert unstated_names("Add cart_total.", patch, tests, {"cart.py": "items = []"}) == ["rounding"]


def test_a_command_s_and_a_skill_s_prompts_are_not_the_person_s():
    command = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n"
    launched = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "result": "Launching skill: x"}]}
    messages = [
        said("user", f"{command}<command-args>the cart</command-args>"),
        said("user", "<system-reminder>Be brief.</system-reminder>"),
        said("user", "# Fix\nYou are a fixer."),
        said("user", "And the till."),
        *(said("assistant", "I will."), launched, said("user", "# X\nDo as x says.")),
        said("user", "Continue from where you left off."),
    ]
    assert list(spoken(messages)) == ["the cart", "And the till."]
