"""`environment.yaml`: what an RL framework needs to know of a set of tasks."""

from typing import Any

import polars as pl
import yaml

from sediment_assets.shapes.text import unescape


def _runtime_reference(tasks: pl.DataFrame) -> dict[str, str] | None:
    """The workflow that judged the tasks, if it was the same one throughout."""
    results = tasks.select("repo", result="verifier_results").explode("result")
    workflows = results.select("repo", pl.col("result").struct.field("workflow_name", "workflow_path")).unique()
    if workflows.height != 1 or not (workflow := workflows.row(0, named=True))["workflow_path"]:
        return None
    return {"kind": "ci_workflow", **workflow, "workflow_name": unescape(workflow["workflow_name"])}


def _stated(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def environment_lines(tasks: pl.DataFrame, frameworks: dict[str, str], *, split: bool) -> list[str]:
    """Nothing if there is no task. `frameworks` holds the operator's settings for OpenEnv and NeMo Gym."""
    if tasks.is_empty():
        return []
    image, package, server, config = (
        frameworks[name].strip()
        for name in ("openenv_image", "openenv_package", "nemo_gym_resources_server", "nemo_gym_config")
    )
    environment = _stated(
        id="sediment-tasks",
        reward={"kind": "ci", "pass_value": 1.0, "fail_value": 0.0},
        splits=split and [side for side in ("train", "eval") if side in tasks["split"]],
        runtime_reference=_runtime_reference(tasks),
        frameworks=_stated(
            openenv=_stated(image=image) or _stated(package=package),
            nemo_gym=server and _stated(resources_server=server, config=config),
        ),
    )
    document = {"spec_version": "hf-rl-env-0.1", "experimental": True, "environments": [environment]}
    return yaml.safe_dump(document, sort_keys=False).splitlines()
