"""LoRA on packed experts, through peft's `target_parameters`.

peft adapts a parameter by adding a full-size delta to it, and these have none to add to. Our
wrapper keeps peft's tensors and names, so that adapters interchange, and applies the factors to
the activations instead.
"""

import functools
from typing import Any, NoReturn

from peft.tuners import lora
from peft.tuners.tuners_utils import BaseTuner
from torch import Tensor, nn

from unmoat.torch._experts import PROJECTIONS, PackedExperts
from unmoat.torch._low_rank import LowRank


class ParamWrapper(lora.layer.ParamWrapper):  # type: ignore[misc]
    """peft recognises it by this name."""

    def get_param(self) -> Tensor:
        like: Tensor = self._experts()._dense_like(self.parameter_name)
        return like

    def forward(self, x: Tensor, *args: Any, low_rank: Any = (), **kwargs: Any) -> Any:
        self._check_forward_args(x, *args, **kwargs)
        kwargs.pop("adapter_names", None)
        if not self.disable_adapters:
            active = [name for name in self.active_adapters if name in self.lora_A]
            low_rank = [*low_rank, *map(self._factors, active)]
        return self.base_layer(x, *args, low_rank=low_rank, **kwargs)

    def merge(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "an adapter cannot be merged into packed experts, whose rounding would erase most of "
            "it; call dequantize() on the base model, then load the adapter and merge it"
        )

    def _experts(self) -> PackedExperts:
        experts = self.get_base_layer()
        if not isinstance(experts, PackedExperts):
            raise TypeError("the experts were replaced under their adapter; load the adapter again")
        return experts

    def _factors(self, name: str) -> LowRank:
        count = self.num_experts
        a = self.lora_A[name].weight.unflatten(0, (count, -1))
        b = self.lora_B[name].weight.unflatten(1, (-1, count)).permute(2, 1, 0)
        # Before 0.19, peft takes every weight for [experts, in, out], so there B may come first.
        if self._experts().is_transposed == getattr(self, "_did_swap_in_out_features", False):
            a, b = b, a
        return LowRank(self.parameter_name, a, b, self.scaling[name])


@functools.cache
def register() -> None:
    inject, dispatch = BaseTuner._inject_parameters, lora.model.dispatch_default

    @functools.wraps(inject)
    def inject_with_stand_ins(
        self: Any, peft_config: Any, model: Any, *args: Any, **kw: Any
    ) -> Any:
        # peft looks for its targets among the parameters, so they must be there while it looks.
        layers = [module for module in model.modules() if isinstance(module, PackedExperts)]
        for layer in layers:
            for name in PROJECTIONS:
                layer.register_parameter(name, nn.Parameter(layer._dense_like(name), False))
        try:
            return inject(self, peft_config, model, *args, **kw)
        finally:
            for layer in layers:
                for name in PROJECTIONS:
                    delattr(layer, name)

    @functools.wraps(dispatch)
    def dispatch_experts(target: Any, *args: Any, **kwargs: Any) -> Any:
        wrapper = dispatch(target, *args, **kwargs)
        if type(wrapper) is lora.layer.ParamWrapper and isinstance(
            wrapper.get_base_layer(), PackedExperts
        ):
            if wrapper.parameter_name not in PROJECTIONS:
                raise ValueError(
                    f"{wrapper.parameter_name} of packed experts cannot take an adapter; target "
                    f"{' and '.join(PROJECTIONS)}"
                )
            # Not made afresh, since its arguments differ between peft's releases.
            wrapper.__class__ = ParamWrapper
        return wrapper

    BaseTuner._inject_parameters = inject_with_stand_ins
    lora.model.dispatch_default = dispatch_experts
