"""One parameter's optimizer step, on state in bitsandbytes' layout."""

from typing import NamedTuple

from torch import Tensor

from unmoat import _native
from unmoat._devices import Device
from unmoat._formats import check_choice
from unmoat._frameworks.base import View
from unmoat._frameworks.torch import FRAMEWORK

RULES = {  # um_optimizer_rule, by bitsandbytes' names
    "adam": 1,
    "lamb": 1,
    "ademamix": 2,
    "lion": 3,
    "momentum": 4,
    "lars": 4,
    "rmsprop": 5,
    "adagrad": 6,
}
_SKIP_ZEROS, _GIVEN_NORM = 1, 2


class Settings(NamedTuple):
    name: str
    step: int
    lr: float
    beta1: float
    beta2: float
    beta3: float
    alpha: float
    eps: float
    weight_decay: float
    gnorm_scale: float
    skip_zeros: bool
    max_unorm: float = 0.0
    param_norm: float | None = None  # measured on the device if None


class State(NamedTuple):
    """AdEMAMix stacks its two averages of the gradient in `state1` and `absmax1`."""

    state1: Tensor
    state2: Tensor | None = None
    absmax1: Tensor | None = None
    absmax2: Tensor | None = None
    qmap1: Tensor | None = None
    qmap2: Tensor | None = None
    unorm_vec: Tensor | None = None


def step(settings: Settings, parameter: Tensor, gradient: Tensor, state: State) -> None:
    name, count, *factors, skip_zeros, max_unorm, param_norm = settings
    if name not in RULES:
        check_choice("optimizer_name", name, RULES)
    flags = (_SKIP_ZEROS if skip_zeros else 0) | (0 if param_norm is None else _GIVEN_NORM)
    view = FRAMEWORK.view(parameter, "the parameter")
    device = view[1]
    a, b, scales_a, scales_b, map_a, map_b, square = [
        None if part is None else _view(part, label, device)
        for part, label in zip(state, State._fields, strict=True)
    ]
    c = scales_c = None
    if name == "ademamix":
        (a, c), (scales_a, scales_c) = (
            _halves(a, "state1", state),
            _halves(scales_a, "absmax1", state),
        )
    gradient = FRAMEWORK.viewable(gradient)
    operands = (
        (RULES[name], flags, count, *factors, max_unorm, param_norm or 0.0),
        view,
        FRAMEWORK.view(gradient, "the gradient"),
        (a, b, c),
        (scales_a, scales_b, scales_c),
        (map_a, map_b),
        square,
    )
    FRAMEWORK.run(_native.optimizer_step, operands, parameter, device, None)


def _view(part: Tensor, name: str, device: Device) -> View:
    view = FRAMEWORK.view(part, name)
    # bitsandbytes wraps managed memory, which every GPU can reach, as a CPU tensor with this mark.
    if view[1] != device and getattr(part, "is_paged", False):
        return (view[0], device, *view[2:])
    return view


def _halves(view: View | None, name: str, state: State) -> tuple[View | None, View | None]:
    if view is None:
        return None, None
    address, device, dtype, shape, strides = view
    if not strides or shape[0] != 2:
        raise ValueError(f"{name} has shape {list(shape)}; for ademamix it must begin with 2")
    half = (device, dtype, shape[1:], strides[1:])
    return (address, *half), (address + strides[0] * getattr(state, name).itemsize, *half)
