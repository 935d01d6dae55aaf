"""The HTML report."""

import re
import shlex
from collections import Counter, defaultdict
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.demo.organisation import said, wrote
from sediment_assets.engine.catalog import STEPS, TRAINING
from sediment_assets.engine.table import Doubt
from sediment_assets.explain.overview.parts import percent
from sediment_assets.explain.overview.sessions import Model, leads
from sediment_assets.explain.reports.proportions import proportion
from sediment_assets.tables.outcomes.edit_outcomes import OUTCOMES, SHIPPED
from tests.tables.outcomes.team import code

MARKUP = '<img src=x onerror="alert(1)"></style><script>{{ 7 * 7 }}`x`'
AWKWARD = f"-it's {MARKUP}"


class Page(HTMLParser):
    """The `figures` and the `text` of each block that has an id."""

    def __init__(self, html):
        super().__init__()
        self.names, self.figures, self.text, self._open = set(), defaultdict(list), defaultdict(str), [None]
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.names |= {tag, *attrs}
        if tag != "meta":
            self._open.append(attrs.get("id", self._open[-1]))
        if tag == "data":
            value = tuple(map(int, attrs["value"].split("/")))
            self.figures[self._open[-1]].append(value if value[1:] else value[0])

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        self.text[self._open[-1]] += data


def month_of_work(org):
    """Pull request 1 has reviews. The others are known from the history alone, and 3 is reverted."""
    api = org.repository("api", "1")

    def write(session, name, model="model-a", lines=4, **verdict):
        reply = wrote(org.new_id("tool"), f"/src/api/{name}.py", code(name, lines))
        org.decide(org.call(session, [said("user", f"A private task for {name}.")], reply, model=model), **verdict)

    def merge(number, session, ci, **files):
        api.switch(branch := f"work-{number}", new=True)
        api.commit({f"{name}.py": code(name, lines) for name, lines in files.items()})
        api.push(session)
        if ci:
            api.ci(ci)
        api.switch("main")
        sha = api.merge(branch, f"Merge pull request #{number} from acme/{branch}")
        api.push()
        return sha

    write("reviewed", "cart")
    write("reviewed", "refused", accepted=False)
    sha = merge(1, "reviewed", "passed", cart=4)
    api.report_pull_request(1, "merged", "changes_requested", merge_commit_sha=sha, merged_at=org.now)
    write("two-models", "tax", lines=9, explicit=False)
    write("two-models", "dropped", MARKUP, lines=3, explicit=False)
    merge(2, "two-models", None, tax=9)
    write(AWKWARD, "cache", MARKUP, lines=5)
    api.git("revert", "--no-edit", "--mainline", "1", merge(3, AWKWARD, "passed", cache=5))
    org.wait(days=31)
    write("recent", "coupons", lines=6)
    merge(4, "recent", "failed", coupons=6)
    write("held-out", "wishlist")


def sizes(values, order):
    counts = Counter(values)
    assert counts.keys() <= set(order)
    return [counts[each] for each in order if counts[each]]


def skip_counts(skips):
    counts = Counter((row["stage"], row["reason"], row["unit"]) for row in skips)
    kept = (n for (stage, reason, _), n in counts.items() if not isinstance(STEPS[stage].reasons[reason], Doubt))
    return sorted(kept, reverse=True)


def figures_of_set(name, rows):
    if not (train := [row for row in rows if row["split"] == "train"]):
        return []
    chars = [row["chars"] for row in train]
    figures = [len(train), len(rows) - len(train), sum(chars), max(chars)]
    if name == "sft_turns":
        marks = Counter(mark["reason"] for row in train for mark in row["marks"] if mark["train"])
        return [*figures, marks.total(), *sorted(marks.values(), reverse=True)]
    if name == "outcome_rollouts":
        rewards = [row["outcome_reward"] for row in train]
        return [*figures, *sizes(rewards, [1, 0.7, -1]), rewards.count(1)]  # every reward of 1 is assumed
    order = {"label": [True, False], "reward_source": ["resolved_ci_pass", "resolved_ci_fail", None]}
    fields = [(row.get("metadata") or {}) | row for row in train]
    if column := {"kto": "label", "rlvr_rollouts": "reward_source", "nemo_gym_rollouts": "reward_source"}.get(name):
        return [*figures, *sizes([row[column] for row in fields], order[column])]
    column = next((each for each in ("eligibility_source", "reward_source") if each in fields[0]), None)
    return [*figures, *sorted(Counter(row[column] for row in fields if column).values(), reverse=True)]


def test_each_figure_is_that_of_its_table(org, lake, sediment, tmp_path):
    month_of_work(org)
    lake.publish()
    assert sediment("report", "html").code == 0
    page = Page(html := Path("report.html").read_text())

    def rows(name, folder="current"):
        return pl.read_delta(str(tmp_path / "lakehouse" / folder / name)).to_dicts()

    edits, skips = rows("edit_outcomes"), rows("skips")
    outcomes = Counter(edit["outcome"] for edit in edits)
    assert outcomes == {"lasted": 2, "too_early": 1, "reverted": 1, "not_shipped": 1, "unknown": 1}
    shipped, split = sum(outcomes[name] for name in SHIPPED), sizes(outcomes.elements(), OUTCOMES)

    def edits_of(**match):
        return sizes([edit["outcome"] for edit in edits if match.items() <= edit.items()], OUTCOMES)

    def session(name):
        own = [edit for edit in edits if edit["session_id"] == name]
        stood = sum(edit["shipped_lines"] for edit in own if edit["outcome"] != "reverted")
        return [stood, sum(edit["added_lines"] for edit in own), *edits_of(session_id=name)]

    def evidence(values, order):
        return [len(values), *sizes(values, order)]

    pulls = [(pull["outcome"], pull["reviews_known"]) for pull in rows("pr_outcomes")]
    verdicts = {row["commit_sha"]: row["verdict"] for row in rows("ci_resolutions")}
    commits = {row["commit_sha"] for row in rows("attributions")}
    decisions = [(row["accepted"], row["explicit"]) for row in rows("developer_decisions", "facts")]
    unfollowed = ["judged_edits", "followed_edits"]
    expected = {
        "scope": [len(rows("session_splits")), len(rows("inference_calls", "facts"))],
        "shipped": [(shipped, len(edits)), shipped, len(edits), outcomes["unknown"]],
        "lasted": [(outcomes["lasted"], shipped), outcomes["lasted"], outcomes["reverted"], outcomes["too_early"]],
        "all-edits": split,
        "edits": split + skip_counts(skip for skip in skips if skip["stage"] in unfollowed),
        "model-1": [3, 3, sum(edits_of(model="model-a")), *edits_of(model="model-a")],
        "model-2": [0, 2, sum(edits_of(model=MARKUP)), *edits_of(model=MARKUP)],
        "worst-session": session(AWKWARD)[:2],
        "worst-1": session(AWKWARD),
        "worst-2": session("recent"),
        "best-1": session("two-models"),
        "best-2": session("reviewed"),
        "evidence-1": evidence(pulls, [("merged_clean", False), ("merged_with_changes", True), ("reverted", False)]),
        "evidence-2": evidence([verdicts.get(sha) for sha in commits], ["passed", "failed", None]),
        "evidence-3": evidence(decisions, [(True, True), (True, False), (False, True)]),
        "evidence-5": evidence([row["metadata"]["prompt_exact"] for row in rows("sft_shipped")], [True, False, None]),
        "earlier": skip_counts(skip for skip in skips if skip["stage"] not in TRAINING + unfollowed),
    }
    for name in TRAINING:
        own = [skip for skip in skips if skip["stage"] == name]
        expected[f"set-{name}"] = figures_of_set(name, rows(name)) + skip_counts(own)
        assert all(STEPS[name].reasons[skip["reason"]] in page.text[f"set-{name}"] for skip in own)
    assert page.figures == {block: figures for block, figures in expected.items() if figures}
    assert all(text == f"{int(value):,}" for value, text in re.findall(r'<data value="(\d+)">(.*?)<', html))

    assert "2 merged with reviews unknown, taken as clean assumed" in page.text["evidence-1"]
    assert re.findall(r"with reward (\S+)( assumed)?", page.text["set-outcome_rollouts"]) == [
        ("1", " assumed"),
        ("0.7", ""),
        ("-1", ""),
    ]
    assert "unknown None on record" in page.text["evidence-4"]
    assert "too little data" in page.text["best-model"]
    why, command = page.text["worst-session"].strip().split("\n")
    assert (why[:22], shlex.split(command)) == ("The work was reverted.", ["sediment", "browse", "--", AWKWARD])
    assert "CI failed" in page.text["worst-2"]

    assert MARKUP in page.text["model-2"]
    assert not page.names & {"script", "img", "link", "src", "onerror"}
    assert {*re.findall('href="(.*?)"', html)} <= {f"#{block}" for block in page.text}
    assert "private task" not in html
    assert "compute_" not in html


def test_a_lakehouse_with_no_work_shows_no_result(org, lake, sediment):
    org.repository("api")
    lake.publish()
    assert sediment("report", "html").code == 0
    page = Page(Path("report.html").read_text())
    assert (page.figures["scope"], page.figures.keys() - {"earlier"}) == ([0, 0], {"scope"})
    assert ["Unknown" in page.text[block] for block in ("shipped", "lasted")] == [True, True]
    assert "sediment import REPO --transcripts PATH" in page.text["missing"]


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_only_none_is_0_percent_and_only_all_is_100(count, others):
    shown = percent(count, max(count + others, 1))
    assert (shown == "0%", shown == "100%") == (count == 0, count > 0 and others == 0)


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        ((19, 20), (5, 20), {"a": ["b"]}),
        ((19, 19), (11, 14), {}),
        ((90, 90), (0, 9), {}),
        ((0, 10), (10, 10), {"b": ["a"]}),
    ],
)
def test_a_model_leads_only_on_enough_sessions_and_beyond_chance(first, second, found):
    assert leads([Model("a", [], proportion(*first)), Model("b", [], proportion(*second))]) == found
