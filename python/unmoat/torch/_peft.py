"""Teaches peft our layers: to decode them for DoRA and for merging, and to adapt packed experts.

peft adapts a parameter by adding a full-size delta to it, and packed experts have none. Our
wrapper keeps peft's tensors and names, so that adapters interchange, and applies the factors to
the activations instead.
"""

import functools
import sys
from typing import Any, NoReturn

from peft import PeftModel
from peft.tuners import lora
from peft.tuners.tuners_utils import BaseTuner, BaseTunerLayer
from peft.utils import integrations
from torch import Tensor, nn
from transformers import PreTrainedModel

from unmoat.torch import _dense
from unmoat.torch._experts import PROJECTIONS, PackedExperts
from unmoat.torch._low_rank import LowRank
from unmoat.torch._marks import unmark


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
        _refuse_merging()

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


def _refuse_merging() -> NoReturn:
    raise ValueError(
        "an adapter cannot be merged into packed weights, whose rounding would erase most of it; "
        "merge_and_unload() merges it into the decoded ones"
    )


@functools.cache
def register() -> None:
    _decode_for_dora()
    _decode_for_merging()
    _count_weights()
    _adapt_experts()


def _decode_for_dora() -> None:
    theirs = integrations.dequantize_module_weight

    @functools.wraps(theirs)
    def decode(module: nn.Module) -> Any:
        is_ours = isinstance(module, _dense.PACKED_LINEAR)
        return _dense.decoded_weight(module) if is_ours else theirs(module)

    for name, module in list(sys.modules.items()):  # each has imported it by name
        if name.startswith("peft.") and vars(module).get("dequantize_module_weight") is theirs:
            vars(module)["dequantize_module_weight"] = decode


def _decode_for_merging() -> None:
    unload, merge_in_place = BaseTuner._unload_and_optionally_merge, BaseTuner.merge_adapter

    @functools.wraps(unload)
    def decode_and_unload(self: Any, merge: bool = True, *args: Any, **kwargs: Any) -> Any:
        model = self.model
        if not merge or not _dense.holds_packed(model):
            return unload(self, merge, *args, **kwargs)
        # Layers with no adapter are decoded too, or no configuration could describe the model.
        with _dense.decoding(model, _dense.dense_dtype(model)):
            for module in model.modules():
                if isinstance(module, ParamWrapper):
                    module.__class__ = lora.layer.ParamWrapper
            if isinstance(model, PreTrainedModel):
                unmark(model)
            return unload(self, merge, *args, **kwargs)

    @functools.wraps(merge_in_place)
    def merge_unless_packed(self: Any, *args: Any, **kwargs: Any) -> Any:
        adapted = (m for m in self.model.modules() if isinstance(m, BaseTunerLayer))
        if any(isinstance(layer.get_base_layer(), _dense.PACKED) for layer in adapted):
            _refuse_merging()
        return merge_in_place(self, *args, **kwargs)

    BaseTuner._unload_and_optionally_merge = decode_and_unload
    BaseTuner.merge_adapter = merge_unless_packed


def _count_weights() -> None:
    count_elements = PeftModel.get_nb_trainable_parameters

    @functools.wraps(count_elements)
    def count(self: Any) -> Any:
        trainable, total = count_elements(self)
        if counts := _dense.weight_counts(self):
            total = sum(counts.get(id(p), p.numel()) for p in self.parameters())
        return trainable, total

    PeftModel.get_nb_trainable_parameters = count


def _adapt_experts() -> None:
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
