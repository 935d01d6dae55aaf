"""Fine-tune a small model on a lakehouse's `train` windows, and give its loss on the `eval` windows before and after.

python -m tests.trainers.fine_tune LAKEHOUSE [STEPS]
"""

import sys
import tempfile

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from sediment_assets import load

MODEL, BUDGET, TRAINED_LAYERS, EVAL_WINDOWS = "EleutherAI/pythia-14m", 1536, 3, 60


class CpuTrainer(SFTTrainer):
    """The same loss. On a CPU, TRL also scores the positions that have no label, which takes most of a step."""

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        [targets] = inputs["labels"][:, 1:]
        places = (targets != -100).nonzero().flatten()
        outputs = model(inputs["input_ids"], logits_to_keep=places, use_cache=False)
        loss = torch.nn.functional.cross_entropy(outputs.logits[0], targets[places])
        return (loss, outputs) if return_outputs else loss


def main(lakehouse, steps="200"):
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = qwen2_5_chat_template
    train, held_out = (
        load("sft_turns", split=split, lakehouse=lakehouse).dataset(tokenizer=tokenizer, max_tokens=BUDGET)
        for split in ("train", "eval")
    )
    print(len(train), "train windows and", len(held_out), "eval windows", flush=True)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32").requires_grad_(False)
    model.gpt_neox.layers[-TRAINED_LAYERS:].requires_grad_(True)
    with tempfile.TemporaryDirectory() as folder:
        config = SFTConfig(
            folder,
            max_steps=int(steps),
            max_length=BUDGET,
            learning_rate=1e-4,
            per_device_train_batch_size=1,
            per_device_eval_batch_size=1,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            logging_steps=20,
            disable_tqdm=True,
        )
        sample = held_out.shuffle(seed=0).take(min(EVAL_WINDOWS, len(held_out)))
        trainer = CpuTrainer(model, config, train_dataset=train, eval_dataset=sample, processing_class=tokenizer)
        before = trainer.evaluate()["eval_loss"]
        trainer.train()
        after = trainer.evaluate()["eval_loss"]
    print(f"loss on {len(sample)} eval windows: {before:.2f} before, {after:.2f} after {steps} steps")
    sys.exit(not after < before)


if __name__ == "__main__":
    main(*sys.argv[1:])
