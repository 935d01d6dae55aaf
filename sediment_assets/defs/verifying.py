"""The job that runs a repository's tests. Each round of runs is dealt out to the workers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from sediment_assets.defs.context import Lakehouse, discreet
from sediment_assets.verify.campaign import Campaign
from sediment_assets.verify.judging import Order
from sediment_assets.verify.plans import Plan, make_plan
from sediment_assets.verify.recipes import Given
from sediment_assets.verify.running import Target, carry_out

ROUNDS = ("commits", "parents", "repeats")


class Choice(dg.Config):
    repo: str = Field(description="A clone's folder.")
    commits: str | None = Field(None, description="The last N, or a range. Default: those with agents' work.")
    only_agents: bool = Field(False, description="Of `commits`, only those with agents' work.")
    setup: str | None = Field(None, description="Installs what the tests need.")
    build: str | None = Field(None, description="Runs offline before each run of tests.")
    test: str | None = Field(None, description="Writes JUnit XML to $JUNIT_XML.")
    repeats: int = Field(2, ge=1, description="Further runs of a test whose verdict changed.")
    retry: bool = Field(False, description="Run again what ended in an error.")


@dg.op
@discreet
def choose_commits(config: Choice, lakehouse: Lakehouse) -> str:
    options = config.model_dump(include={"commits", "only_agents", "repeats", "retry"})
    given = Given(config.setup, config.build, config.test)
    return make_plan(lakehouse, Path(config.repo).expanduser(), given, **options).model_dump_json()


@dg.op(out=dg.DynamicOut(list))
@discreet
def deal(lakehouse: Lakehouse, plan: str, after: Any) -> Iterator[dg.DynamicOutput[list[Any]]]:
    campaign, shards = Campaign(lakehouse, Plan.model_validate_json(plan)), lakehouse.settings.shards
    orders = campaign.orders()
    for shard in range(min(shards, len(orders))):
        yield dg.DynamicOutput([campaign.plan.target, orders[shard::shards]], str(shard))


@dg.op
@discreet
def run_tests(lakehouse: Lakehouse, share: list[Any]) -> int:
    carry_out(lakehouse, Target(*share[0]), [Order(*order) for order in share[1]], None)
    return len(share[1])


@dg.op(out=dg.Out(dg.Nothing))
@discreet
def judge(context: dg.OpExecutionContext, lakehouse: Lakehouse, plan: str, after: list[int]) -> None:
    context.add_output_metadata(Campaign(lakehouse, Plan.model_validate_json(plan)).finish(None))


@dg.job(config={"ops": {"choose_commits": {"config": {"repo": ""}}}})
def verify() -> None:
    """Runs a repository's own tests in a sandbox, and stores the results as facts."""
    plan = after = choose_commits()
    for name in ROUNDS:
        after = deal.alias(f"deal_{name}")(plan, after).map(run_tests.alias(f"run_{name}")).collect()
    judge(plan, after)
