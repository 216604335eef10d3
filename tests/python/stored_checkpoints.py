"""What a release writes. Run this file after a release's last change, to store its checkpoints."""

import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

import unmoat as um
import unmoat.torch
from checkpoint_support import run, saved
from model_support import logits

FOLDER = Path(__file__).parents[1] / "fixtures" / "checkpoints"
# The model, and the options of `unmoat quantize`.
RECIPES = {
    "nf4": ("llama", "--format", "nf4"),
    "fp4-nested": ("gpt2", "--format", "fp4", "--nested"),
    "int8": ("llama", "--format", "int8"),
    "mxfp4": ("gpt_oss", "--format", "mxfp4"),
    "packed-experts": ("qwen3_moe",),
}


def loaded(folder, device="cpu"):
    return unmoat.torch.load(folder, device=device, dtype=torch.float32)


def adam_step(state=None):
    """A fixed step, from a stored state if one is given."""
    parameter = torch.nn.Parameter(torch.from_numpy(um.random.Generator(0).random(5000)))
    parameter.grad = torch.from_numpy(um.random.Generator(1 + bool(state)).uniform(-1, 1, 5000))
    optimizer = unmoat.torch.optim.AdamW8bit([parameter], lr=0.1)
    if state:
        optimizer.load_state_dict(state)
    optimizer.step()
    return parameter.detach(), optimizer.state_dict()


def store(release):
    release.mkdir(parents=True)
    answers = {}
    for name, (model, *options) in RECIPES.items():
        with tempfile.TemporaryDirectory() as dense:
            saved(Path(dense), model, torch.bfloat16)
            if name == "packed-experts":
                loaded(dense).bfloat16().save_pretrained(release / name)
            else:
                run("quantize", dense, release / name, *options)
        answers[name] = logits(loaded(release / name))
    torch.save(adam_step()[1], release / "adamw8bit.pt")
    answers["adamw8bit"] = adam_step(torch.load(release / "adamw8bit.pt"))[0]
    save_file(answers, release / "answers.safetensors")


if __name__ == "__main__":
    torch.manual_seed(0)
    store(FOLDER / um.__version__)
