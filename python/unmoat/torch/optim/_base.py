"""What the optimizers share: their state, its dictionary, and the loop over parameters."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.autograd.graph import increment_version
from torch.optim.optimizer import ParamsT

from unmoat import _dtypes
from unmoat._blockwise import dynamic_map
from unmoat.torch import _step
from unmoat.torch.optim._manager import overrides

_BLOCK = 256
# bitsandbytes saves the tensors under this key, where FSDP does not try to gather them.
_TENSORS = "__bnb_optimizer_quant_state__"
_TWO_STATES = ("adam", "lamb", "ademamix")


def require(name: str, value: Any, only: Any) -> None:
    """For the arguments that bitsandbytes takes but does not implement."""
    if value != only:
        raise ValueError(f"{name}={value!r} is not supported; it must be {only!r}")


class Optimizer(torch.optim.Optimizer):
    optimizer_name: ClassVar[str]
    _bits: ClassVar[int | None] = None  # a class's own width, whatever `optim_bits` says

    def __init__(
        self,
        params: ParamsT,
        defaults: dict[str, Any],
        *,
        optim_bits: int = 32,
        args: Any = None,
        min_8bit_size: int = 4096,
        max_unorm: float = 0.0,
        skip_zeros: bool = False,
        is_paged: bool = False,
        percentile_clipping: int = 100,
        block_wise: bool = True,
    ) -> None:
        require("percentile_clipping", percentile_clipping, 100)
        require("block_wise", block_wise, True)
        if isinstance(defaults["betas"], str):
            defaults["betas"] = [float(beta) for beta in defaults["betas"].strip("() ").split(",")]
        count = 3 if self.optimizer_name == "ademamix" else 2
        if len(defaults["betas"]) != count or not all(0 <= b < 1 for b in defaults["betas"]):
            raise ValueError(f"betas={defaults['betas']} must be {count} numbers in [0, 1)")
        for name in ("lr", "eps", "weight_decay"):
            if not defaults[name] >= 0:
                raise ValueError(f"{name}={defaults[name]} must be 0 or more")
        if self.optimizer_name in _TWO_STATES:
            defaults = {"alpha": 0.0, "t_alpha": None, "t_beta3": None, **defaults}
        options = {
            "optim_bits": self._bits or optim_bits,
            "min_8bit_size": min_8bit_size,
            "max_unorm": max_unorm,
            "skip_zeros": skip_zeros,
        }
        self._options = {name: getattr(args, name, value) for name, value in options.items()}
        _check_bits(self._options["optim_bits"])
        self._maps: dict[tuple[str, torch.device], Tensor] = {}
        super().__init__(params, defaults)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_options": self._options, "_maps": self._maps}

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            shared = {**group, **self._options}
            for parameter in group["params"]:
                if parameter.grad is not None:
                    changes = overrides.get(parameter) if overrides else None
                    self._update(parameter, {**shared, **changes} if changes else shared)
        return loss

    def _update(self, parameter: Any, config: dict[str, Any]) -> None:
        state = self.state.get(parameter) or self._new_state(parameter, config)
        if state["state1"].device != parameter.device:  # the model has moved since
            state = _placed(state, parameter)
        step = state["step"] + 1
        beta1, beta2, *_ = config["betas"]
        beta3, alpha = _slow_average(config, step) if len(config["betas"]) > 2 else (0.0, 0.0)
        settings = _step.Settings(
            self.optimizer_name,
            step,
            config["lr"],
            beta1,
            beta2,
            beta3,
            alpha,
            config["eps"],
            config["weight_decay"],
            1.0,
            config["skip_zeros"],
            0.0 if "absmax1" in state else config["max_unorm"],
        )
        parts = _step.State._make(map(state.get, _step.State._fields))
        _step.step(settings, parameter, parameter.grad, parts)
        increment_version(parameter)
        state["step"] = step
        self.state[parameter] = state

    def _layout(self, parameter: Tensor, quantized: bool) -> dict[str, tuple[int, ...]]:
        """The shapes of a parameter's state."""
        shapes: dict[str, tuple[int, ...]] = {}
        for index in (1, 2) if self.optimizer_name in _TWO_STATES else (1,):
            stack = (2,) if (self.optimizer_name, index) == ("ademamix", 1) else ()
            shapes[f"state{index}"] = (*stack, *parameter.shape)
            if quantized:
                shapes[f"absmax{index}"] = (*stack, -(-parameter.numel() // _BLOCK))
                shapes[f"qmap{index}"] = (256,)
        return shapes

    def _new_state(self, parameter: Tensor, config: dict[str, Any]) -> dict[str, Any]:
        _dtypes.float_name(parameter.dtype, "the dtype of a parameter")
        _check_bits(config["optim_bits"])
        quantized = config["optim_bits"] == 8 and parameter.numel() >= config["min_8bit_size"]
        state: dict[str, Any] = {"step": 0}
        for key, shape in self._layout(parameter, quantized).items():
            if key.startswith("qmap"):
                state[key] = self._map("signed" if key == "qmap1" else "unsigned", parameter.device)
            else:
                dtype = torch.uint8 if quantized and key.startswith("state") else torch.float32
                state[key] = torch.zeros(shape, dtype=dtype, device=parameter.device)
        if config["max_unorm"] > 0:
            state["unorm_vec"] = torch.zeros(1, dtype=torch.float32, device=parameter.device)
        return state

    def _map(self, name: str, device: torch.device) -> Tensor:
        if (name, device) not in self._maps:
            self._maps[name, device] = torch.tensor(dynamic_map(name), device=device)
        return self._maps[name, device]

    def state_dict(self) -> dict[str, Any]:
        saved = super().state_dict()
        saved["state"] = {index: _nested(state) for index, state in saved["state"].items()}
        return saved

    def load_state_dict(self, state_dict: dict[str, Any], move_to_device: bool = True) -> None:
        """Takes ours or bitsandbytes'. Without `move_to_device`, state moves at the next step."""
        saved_groups = state_dict["param_groups"]
        sizes = [len(group["params"]) for group in self.param_groups]
        if (saved_sizes := [len(group["params"]) for group in saved_groups]) != sizes:
            raise ValueError(
                f"the state dict has groups of {saved_sizes} parameters, and the optimizer {sizes}"
            )
        states = {}
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            for parameter, index in zip(group["params"], saved["params"], strict=True):
                if state := _flat(state_dict["state"].get(index, {})):
                    self._check_loaded(index, parameter, state)
                    state = _placed(state, parameter if move_to_device else state["state1"])
                    states[parameter] = {**state, "step": int(state["step"])}
        # PyTorch would cast codes and scales to the parameter's dtype.
        super().load_state_dict({**state_dict, "state": {}})
        self.state.update(states)

    def _check_loaded(self, index: Any, parameter: Tensor, state: dict[str, Any]) -> None:
        layout = self._layout(parameter, getattr(state.get("state1"), "dtype", None) is torch.uint8)
        extra = {"state2"} & state.keys() - layout.keys()
        if extra or not state.keys() >= {"step", *layout}:
            raise ValueError(
                f"the state of parameter {index} has {sorted(state)}; "
                f"{type(self).__name__} needs {sorted({'step', *layout})}"
            )
        for key, shape in layout.items():
            if state[key].numel() != math.prod(shape):
                raise ValueError(
                    f"{key} of parameter {index} has shape {list(state[key].shape)}; "
                    f"it must be {list(shape)}"
                )


def _check_bits(bits: Any) -> None:
    if bits not in (8, 32):
        raise ValueError(f"optim_bits={bits!r} must be 8 or 32")


def _slow_average(config: dict[str, Any], step: int) -> tuple[float, float]:
    """AdEMAMix's beta3 and alpha. Alpha, and the half-life of beta3, warm up linearly."""
    beta1, _, beta3 = config["betas"]
    alpha = config["alpha"]
    if config.get("t_alpha"):
        alpha *= min(step / config["t_alpha"], 1)
    if config.get("t_beta3") and step < config["t_beta3"]:
        done = step / config["t_beta3"]
        start = (1 - done) / math.log(beta1) if beta1 else 0.0
        beta3 = min(math.exp(1 / (start + done / math.log(beta3))), beta3) if beta3 else 0.0
    return beta3, alpha


def _placed(state: dict[str, Any], like: Tensor) -> dict[str, Any]:
    """A dense copy on the device of `like`."""
    options: dict[str, Any] = {"copy": True, "memory_format": torch.contiguous_format}
    return {
        key: value.to(like.device, **options) if isinstance(value, Tensor) else value
        for key, value in state.items()
    }


def _nested(state: dict[str, Any]) -> dict[str, Any]:
    tensors = {key: value for key, value in state.items() if key in _step.State._fields}
    rest = {key: value for key, value in state.items() if key not in tensors}
    return {**rest, _TENSORS: tensors} if tensors else rest


def _flat(state: dict[str, Any]) -> dict[str, Any]:
    rest = {key: value for key, value in state.items() if key != _TENSORS}
    return {**rest, **state.get(_TENSORS, {})}
