"""A small model learns a verified task from `grade` alone."""

import math
from difflib import unified_diff

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from sediment_assets import grade, load
from tests.tasks.conftest import ADD, MODULE

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = "\n\ndef double(number):\n    return"
STEPS = 3


def as_patch(completion):
    """A model of this size cannot write a diff, so it writes the function's one line."""
    written = f"{ADD}{OPENING}{completion.partition(chr(10))[0]}\n"
    return "".join(unified_diff(ADD.splitlines(True), written.splitlines(True), f"a/{MODULE}", f"b/{MODULE}"))


def test_grpo_takes_steps_on_the_tests_verdicts(calc):
    tasks, rewards = load("verified_tasks").frame().filter(statement_source="user"), []
    rows = [
        {"prompt": f"# {task['statement']}\n{ADD}{OPENING}", "task_id": task["task_id"]} for task in tasks.to_dicts()
    ]

    def tests_pass(completions, task_id, **_):
        rewards.append(
            [float(grade(task, as_patch(text)).reward) for task, text in zip(task_id, completions, strict=True)]
        )
        return rewards[-1]

    sizes = {"per_device_train_batch_size": 4, "num_generations": 4, "max_completion_length": 6, "max_steps": STEPS}
    config = GRPOConfig(
        "run", use_cpu=True, bf16=False, temperature=1.3, logging_steps=1, save_strategy="no", report_to=[], **sizes
    )
    trainer = GRPOTrainer(MODEL, reward_funcs=tests_pass, args=config, train_dataset=Dataset.from_list(rows))
    before = trainer.model.model.norm.weight.detach().clone()
    trainer.train()
    norms = [entry["grad_norm"] for entry in trainer.state.log_history if "grad_norm" in entry]
    print("rewards", rewards, "gradient norms", norms)
    assert trainer.state.global_step == len(rewards) == STEPS
    assert [0 < norm < math.inf for norm in norms] == [len(set(group)) == 2 for group in rewards]
    assert not trainer.model.model.norm.weight.equal(before)
