"""Times LoRA steps, with adapters on attention and on the experts."""

import math
from typing import Any

import torch

from unmoat._cli.benchmark import Result
from unmoat._cli.time_steps import random_tokens, time_steps

RANK = 8
_ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
_EXPERTS = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]


def enable_checkpointing(model: Any) -> None:
    renamed = getattr(model, "activation_checkpointing_enable", None)  # by later releases
    (renamed or model.gradient_checkpointing_enable)()


def _adapt(model: Any, checkpointing: bool) -> Any:
    try:
        import peft
    except ModuleNotFoundError as error:
        raise ImportError(f"{error}; install it with: pip install peft") from error
    if checkpointing:
        enable_checkpointing(model)
    torch.manual_seed(0)
    targets = {"target_modules": _ATTENTION, "target_parameters": _EXPERTS}
    return peft.get_peft_model(model, peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, **targets))


def time_lora(model: Any, shape: tuple[int, int], steps: int, checkpointing: bool) -> Result:
    """Every step sees the same tokens, so the loss must fall. The adapters stay in `model`."""
    tokens = random_tokens(model, *shape)
    model = _adapt(model, checkpointing).train()
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    optimizer = torch.optim.AdamW(trained.values(), lr=2e-4, fused=tokens.is_cuda)
    losses = []

    def step() -> None:
        optimizer.zero_grad()
        loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    speed = time_steps(step, tokens.device, steps, tokens.numel())
    if not all(map(math.isfinite, losses)) or losses[-1] >= losses[0]:
        raise ArithmeticError(f"the loss did not fall: {losses}")
    in_experts = [p for name, p in trained.items() if ".experts." in name]
    if not in_experts or not all(p.grad is not None and p.grad.any() for p in in_experts):
        raise ArithmeticError("an adapter on the experts is missing or has no gradient")
    return {**speed, "losses": losses, "trained": sum(p.numel() for p in trained.values())}
