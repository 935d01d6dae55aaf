"""Put the figures into the template."""

import re
import shlex

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from sediment_assets.engine.catalog import TRAINING
from sediment_assets.explain.finished import Finished
from sediment_assets.explain.overview import sessions, sets
from sediment_assets.explain.overview.evidence import evidence
from sediment_assets.explain.overview.parts import parts_of, percent, roughly
from sediment_assets.policy.naming import policy_name
from sediment_assets.tables.attribution.followed_edits import followed_edits
from sediment_assets.tables.outcomes.edit_outcomes import OUTCOMES, SHIPPED
from sediment_assets.tables.sessions.judged_edits import judged_edits

SHOWN_SESSIONS = 5
UNFOLLOWED = [judged_edits.name, followed_edits.name]
"""The steps whose skips are the edits that `edit_outcomes` lacks."""


def _with_commands(sentence: str) -> Markup:
    return Markup(re.sub("`(.*?)`", r"<code>\1</code>", str(escape(sentence))))


def _browse(session: str) -> str:
    return shlex.join(["sediment", "browse", *["--"] * session.startswith("-"), session])


def _plural(count: int, noun: str) -> str:
    return noun.replace("_", " ") + ("" if count == 1 else "es" if noun.endswith(("sh", "ch")) else "s")


def overview(build: Finished) -> str:
    """Of users' text it has only the policy, the ids of sessions, and the names of models and repositories."""
    jinja = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {
        "by_obstacle": sets.by_obstacle,
        "commands": _with_commands,
        "browse": _browse,
        "roughly": roughly,
    }
    jinja.filters["edits"] = lambda outcomes: parts_of(pl.Series(outcomes, dtype=pl.String), sessions.EDITS)
    jinja.globals |= {"percent": percent, "plural": _plural}
    outcomes = build.scan("edit_outcomes").select("outcome").collect().to_series()
    standings, models = sessions.standings(build), sessions.models(build)
    good = standings.filter(pl.col("fault").is_null(), pl.col("net") > 0)
    repos = pl.concat(build.scan(name).select("repo") for name in ("attributions", "session_repositories"))
    return jinja.get_template("page.html").render(
        org=build.store.org_id or "",
        record=build.record,
        policy=policy_name(build.policy),
        follows_edits=build.policy.survival is not None,
        repos=repos.unique().sort("repo").collect()["repo"].to_list(),
        calls=build.calls.height,
        span=build.calls.select(first=pl.min("observed_at"), last=pl.max("observed_at")).row(0),
        sessions=standings.height,
        outcomes=dict.fromkeys(OUTCOMES, 0) | dict(outcomes.value_counts().rows()),
        shipped=int(outcomes.is_in(list(SHIPPED)).sum()),
        edits=parts_of(outcomes, sessions.EDITS),
        meanings={sessions.EDITS[name].label: meaning for name, meaning in OUTCOMES.items()},
        sets=sets.training_sets(build),
        first_choice=sets.FIRST_CHOICE,
        models=models,
        leads=sessions.leads(models),
        fewest_sessions=sessions.FEWEST_SESSIONS,
        worst=standings.drop_nulls("fault").head(SHOWN_SESSIONS).to_dicts(),
        best=good.sort(-pl.col("net"), "session_id").head(SHOWN_SESSIONS).to_dicts(),
        evidence=list(evidence(build)),
        left_out=build.left_out.to_dicts(),
        unfollowed=UNFOLLOWED,
        shown_stages=[*TRAINING, *UNFOLLOWED],
    )
