"""What the operator must tell a harness, since no fact records it."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from sediment_assets.shapes.scalars import NOT_BLANK
from sediment_assets.shapes.shape import Shape

Given = Annotated[str, NOT_BLANK]
MARKERS = (">>>>> Start Test Output", ">>>>> End Test Output")


class _Closed(Shape):
    model_config = ConfigDict(extra="forbid")


class NemoSettings(_Closed):
    parallel_tool_calls: bool
    tool_choice: Literal["none", "auto", "required"]
    tools: list[dict[str, Any]]


class TaskSettings(_Closed):
    """How SWE-bench evaluates one task."""

    repo: Given
    base_commit: Given
    problem_statement: Given
    test_patch: str
    hints_text: str
    created_at: str
    version: str
    environment_setup_commit: str
    FAIL_TO_PASS: list[Given] = Field(min_length=1)
    PASS_TO_PASS: list[Given]
    image: Given
    eval_script: str
    log_parser: Given
    eval_type: Literal["pass_and_fail", "fail_only"]

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        if set(self.FAIL_TO_PASS) & set(self.PASS_TO_PASS):
            raise ValueError("FAIL_TO_PASS and PASS_TO_PASS share a test")
        if not all(marker in self.eval_script for marker in MARKERS):
            raise ValueError(f"eval_script must print {' and '.join(MARKERS)}")
        return self


class ConsumerConfig(_Closed):
    schema_version: Literal[1] = 1
    nemo: NemoSettings | None = None
    tasks: dict[str, TaskSettings] = {}
