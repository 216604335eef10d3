"""Each rule, with bitsandbytes' arguments. `options` are those of the base class."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from torch.optim.optimizer import ParamsT

from unmoat.torch.optim._base import Optimizer, require

Betas: TypeAlias = Sequence[float] | str


def _group(lr: float, betas: Betas, eps: float, weight_decay: float, **more: Any) -> dict[str, Any]:
    return {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, **more}


class Adam(Optimizer):
    """Adam, with decoupled weight decay."""

    optimizer_name = "adam"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        require("amsgrad", amsgrad, False)
        super().__init__(params, _group(lr, betas, eps, weight_decay), **options)


class AdamW(Optimizer):
    """Adam, with a weight decay of 0.01 by default."""

    optimizer_name = "adam"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        **options: Any,
    ) -> None:
        require("amsgrad", amsgrad, False)
        super().__init__(params, _group(lr, betas, eps, weight_decay), **options)


class AdEMAMix(Optimizer):
    """Adam with a second, slow average. `t_alpha` and `t_beta3` are its steps of warm-up."""

    optimizer_name = "ademamix"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: Betas = (0.9, 0.999, 0.9999),
        alpha: float = 5.0,
        t_alpha: int | None = None,
        t_beta3: int | None = None,
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        **options: Any,
    ) -> None:
        super().__init__(
            params,
            _group(lr, betas, eps, weight_decay, alpha=alpha, t_alpha=t_alpha, t_beta3=t_beta3),
            **options,
        )


class Lion(Optimizer):
    """Steps by the sign of an average."""

    optimizer_name = "lion"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-4,
        betas: Betas = (0.9, 0.99),
        weight_decay: float = 0,
        **options: Any,
    ) -> None:
        super().__init__(params, _group(lr, betas, 0.0, weight_decay), **options)


class SGD(Optimizer):
    """Gradient descent with momentum, which may not be 0."""

    optimizer_name = "momentum"

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        if momentum == 0:
            raise NotImplementedError(f"{type(self).__name__} needs a momentum above 0")
        require("dampening", dampening, 0)
        require("nesterov", nesterov, False)
        super().__init__(params, _group(lr, (momentum, dampening), 0.0, weight_decay), **options)


class RMSprop(Optimizer):
    """Divides by the root of an average of squares."""

    optimizer_name = "rmsprop"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        **options: Any,
    ) -> None:
        require("momentum", momentum, 0)
        require("centered", centered, False)
        super().__init__(params, _group(lr, (alpha, momentum), eps, weight_decay), **options)


class Adagrad(Optimizer):
    """Divides by the root of the sum of squares."""

    optimizer_name = "adagrad"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        **options: Any,
    ) -> None:
        require("lr_decay", lr_decay, 0)
        require("initial_accumulator_value", initial_accumulator_value, 0)
        super().__init__(params, _group(lr, (0.0, 0.0), eps, weight_decay), **options)


class LAMB(Optimizer):
    """Adam, whose update with 32-bit state is at most `max_unorm` times the parameter's norm."""

    optimizer_name = "lamb"

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        bias_correction: bool = True,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        adam_w_mode: bool = True,
        *,
        max_unorm: float = 1.0,
        **options: Any,
    ) -> None:
        require("bias_correction", bias_correction, True)
        require("amsgrad", amsgrad, False)
        require("adam_w_mode", adam_w_mode, True)
        super().__init__(
            params, _group(lr, betas, eps, weight_decay), max_unorm=max_unorm, **options
        )


class LARS(SGD):
    """SGD, whose update with 32-bit state is at most `max_unorm` times the parameter's norm."""

    optimizer_name = "lars"

    def __init__(self, *arguments: Any, max_unorm: float = 0.02, **options: Any) -> None:
        super().__init__(*arguments, max_unorm=max_unorm, **options)
