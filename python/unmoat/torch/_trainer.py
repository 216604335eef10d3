"""Trainer's names for bitsandbytes' optimizers, such as "adamw_8bit", served by ours."""

import contextlib
from typing import Any

from torch import nn

from unmoat.torch import optim


def register() -> None:
    try:
        from transformers import trainer_optimizer
    except ImportError:  # older releases choose inside Trainer, which then needs bitsandbytes
        return
    handlers = trainer_optimizer._OPTIMIZER_HANDLERS
    for name, handler in handlers.items():
        if handler is trainer_optimizer._get_bitsandbytes_optimizer:
            handlers[name] = _choose


def _choose(context: Any) -> tuple[Any, dict[str, Any]]:
    from transformers.trainer_optimizer import _get_bitsandbytes_optimizer

    name = context.args.optim
    if "paged" in name:  # only bitsandbytes has memory that can spill to the host
        with contextlib.suppress(ImportError):
            theirs: tuple[Any, dict[str, Any]] = _get_bitsandbytes_optimizer(context)
            return theirs
    bits = 8 if "8bit" in name else 32
    if bits == 8 and context.model is not None:  # as Trainer does for bitsandbytes
        manager = optim.GlobalOptimManager.get_instance()
        for module in context.model.modules():
            if isinstance(module, nn.Embedding):
                manager.register_module_override(module, "weight", {"optim_bits": 32})
    kind, arguments = _rule(name, context)
    return kind, {**context.optimizer_kwargs, **arguments, "optim_bits": bits}


def _rule(name: str, context: Any) -> tuple[Any, dict[str, Any]]:
    betas = (context.args.adam_beta1, context.args.adam_beta2)
    if "adam" in name:
        return optim.AdamW, context.adam_kwargs
    if "lion" in name:
        return optim.Lion, {"betas": betas}
    given = {key: float(value) for key, value in context.optim_args.items()}
    if "rmsprop" in name:
        return optim.RMSprop, given
    defaults = {"beta1": betas[0], "beta2": betas[1], "beta3": 0.9999}
    return optim.AdEMAMix, {
        "betas": tuple(given.get(key, default) for key, default in defaults.items()),
        "eps": context.args.adam_epsilon,
        **{key: given[key] for key in ("alpha", "eps", "t_alpha", "t_beta3") if key in given},
    }
