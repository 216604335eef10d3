"""A user's QLoRA script. As a program it runs on Unmoat, where bitsandbytes cannot be imported."""

import sys
from pathlib import Path

import torch

IDS = torch.randint(32, (8, 12), generator=torch.Generator().manual_seed(0))
STEPS = 6


def fine_tune(base, folder, device, optim, **lora):
    """Returns what a test compares."""
    import peft
    from transformers import AutoModelForCausalLM, Trainer, TrainingArguments, set_seed

    def load(source=base):
        return AutoModelForCausalLM.from_pretrained(source, device_map={"": device})

    @torch.no_grad()
    def logits(model):
        return model.eval()(IDS.to(device)).logits.float().cpu()

    def train(output, checkpoint=None):
        set_seed(0)
        model = peft.prepare_model_for_kbit_training(load())
        calls = []
        block = next(module for name, module in model.named_modules() if name.endswith(".0.mlp"))
        block.register_forward_pre_hook(lambda *_: calls.append(1))
        # Of this rank, an adapter is large enough for 8-bit optimizer states.
        model = peft.get_peft_model(model, peft.LoraConfig(r=64, task_type="CAUSAL_LM", **lora))
        arguments = TrainingArguments(
            str(folder / output),
            per_device_train_batch_size=len(IDS),
            max_steps=STEPS,
            learning_rate=3e-3,
            optim=optim,
            logging_steps=1,
            save_steps=STEPS // 2,
            use_cpu=device == "cpu",
            disable_tqdm=True,
        )
        data = [{"input_ids": ids, "labels": ids} for ids in IDS]
        trainer = Trainer(model, arguments, train_dataset=data)
        trainer.train(resume_from_checkpoint=checkpoint)
        return trainer, len(calls)

    trainer, calls = train("first")
    resumed, _ = train("second", str(folder / "first" / f"checkpoint-{STEPS // 2}"))
    trainer.model.save_pretrained(folder / "adapter")
    states = [t for state in trainer.optimizer.state.values() for t in state.values()]
    results = {
        "losses": [entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
        "block calls": calls,
        "has 8-bit states": any(getattr(t, "dtype", None) == torch.uint8 for t in states),
        "weights": load().num_parameters(),
        "adapted weights": trainer.model.get_nb_trainable_parameters(),
        "base": logits(load()),
        "trained": logits(trainer.model),
        "resumed": logits(resumed.model),
        "reloaded": logits(peft.PeftModel.from_pretrained(load(), folder / "adapter")),
    }
    merged = trainer.model.merge_and_unload()
    results |= {"merged": logits(merged), "merged weights": merged.num_parameters()}
    return results, merged


if __name__ == "__main__":
    sys.modules["bitsandbytes"] = None
    import unmoat.torch

    unmoat.torch.install()
    root = Path(sys.argv[1])
    for name, job in torch.load(root / "jobs.pt").items():
        results, merged = fine_tune(root / name / "base", root / name / "ours", **job)
        merged.save_pretrained(root / name / "merged")
        torch.save(results, root / name / "results.pt")
