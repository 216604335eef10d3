"""Packed experts in transformers' loader and configuration; the quantisers share it."""

import copy
from collections.abc import Callable
from typing import Any, Self

import torch
from safetensors import safe_open
from torch import Tensor, nn
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import ConversionOps, PrefixChange, WeightConverter

from unmoat._formats import EXPERT_RECORD
from unmoat.torch import _fused
from unmoat.torch._experts import PROJECTIONS, Encoding, PackedExperts


class Operation(ConversionOps):  # type: ignore[misc]
    """A step of loading that calls back."""

    # The loader leaves a stored tensor's dtype alone for an operation that has one.
    hf_quantizer = True

    def __init__(self, function: Callable[..., dict[str, Any]]) -> None:
        self.function = function

    def convert(self, input_dict: dict[str, Any], **context: Any) -> dict[str, Any]:
        tensors = {k: v[0] if isinstance(v, list) else v for k, v in input_dict.items()}
        return self.function(tensors, **context)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # transformers copies its converters for each tensor; all must report to one quantiser.
        return self


class ExpertLoader:
    """Faults are kept for the end: the loader would swallow an error, and not name its cause."""

    def __init__(self, faults: list[str]) -> None:
        self._faults = faults
        self._layers: dict[str, PackedExperts] = {}
        self._awaited: dict[str, tuple[torch.Size, torch.dtype]] = {}
        self._dense_keys: set[str] = set()

    def expect_packed(
        self, model: Any, layers: dict[str, PackedExperts], files: list[str] | None
    ) -> None:
        self._layers = layers
        for name, layer in layers.items():
            _put(model, name, layer)
            for leaf, tensor in layer.named_parameters():
                self._awaited[f"{name}.{leaf}"] = (tensor.shape, tensor.dtype)
        self._refuse_float_codes(files or [], f"{model.base_model_prefix}.")

    def _refuse_float_codes(self, files: list[str], prefix: str) -> None:
        """Some releases of transformers cast them to bytes, by value, before we see them."""
        awaited = self._awaited.items()
        codes = {key.removeprefix(prefix) for key, (_, dtype) in awaited if dtype == torch.uint8}
        for file in (file for file in files if codes and str(file).endswith(".safetensors")):
            with safe_open(file, "pt") as stored:
                for key in list(stored.keys()):
                    if key.removeprefix(prefix) in codes:
                        dtype = stored.get_slice(key).get_dtype()
                        if dtype.startswith(("F", "BF")):
                            self._faults.append(f"{key}: it is {dtype}; the model needs uint8")

    def expect_dense(self, layers: dict[str, PackedExperts]) -> None:
        """Each layer takes its place when its first weight arrives."""
        self._layers = layers
        for name, layer in layers.items():
            for projection in PROJECTIONS:
                like = layer._dense_like(projection)
                self._awaited[f"{name}.{projection}"] = (like.shape, like.dtype)
                self._dense_keys.add(f"{name}.{projection}")
                if (bias := getattr(layer, f"{projection}_bias")) is not None:
                    self._awaited[f"{name}.{projection}_bias"] = (bias.shape, bias.dtype)

    def encodes(self, key: str) -> bool:
        return key in self._dense_keys

    def conversions(self) -> list[Any]:
        """They must come before the model's own, whose patterns match a longer name too."""
        leaves = {key.rpartition(".")[2] for key in self._awaited.keys() - self._dense_keys}
        return [WeightConverter(f"{leaf}$", leaf, [Operation(self._read)]) for leaf in leaves]

    def encode(self, model: nn.Module, key: str, weight: Tensor, missing: set[str]) -> Any:
        """The tensors to load in place of the dense `key`."""
        name, _, projection = key.rpartition(".")
        layer, module = self._layers[name], model.get_submodule(name)
        if module is not layer:
            for leaf, bias in module.named_parameters():
                if leaf not in PROJECTIONS:
                    setattr(layer, leaf, bias)
            _put(model, name, layer)
            missing.difference_update(f"{name}.{each}" for each in PROJECTIONS)
        try:
            weight = _fused.oriented(layer, self._check(key, weight))
            return {f"{name}.{leaf}": t for leaf, t in layer._encode(projection, weight).items()}
        except (TypeError, ValueError) as error:
            self._faults.append(f"{key}: {error}")
            # Something must take the place of the meta tensors, for loading to reach its end.
            parts = {leaf: getattr(layer, leaf) for leaf in layer._part_names[projection]}
            return {f"{name}.{leaf}": _blank(t.shape, t.dtype) for leaf, t in parts.items()}

    def finish(self, model: Any) -> None:
        self._faults.extend(f"{key}: it is missing" for key in self._awaited)
        for layer in self._layers.values():
            for part in layer._parts():
                part.requires_grad_(False)  # the loader sets it on all floats
        self._layers, self._awaited, self._dense_keys = {}, {}, set()
        drop_conversions(model)

    def _read(self, tensors: dict[str, Tensor], full_layer_name: str, **_: Any) -> Any:
        key, (tensor,) = full_layer_name, tensors.values()
        if key not in self._awaited:
            return {key: tensor}
        shape, dtype = self._awaited[key]
        try:
            return {key: self._check(key, tensor).to(dtype)}
        except ValueError as error:
            self._faults.append(f"{key}: {error}")
            return {key: _blank(shape, dtype)}

    def _check(self, key: str, tensor: Tensor) -> Tensor:
        shape, dtype = self._awaited.pop(key)
        any_float = key.endswith((*PROJECTIONS, "_bias")) and tensor.is_floating_point()
        if tensor.shape != shape or not (any_float or tensor.dtype == dtype):
            raise ValueError(
                f"it is {tensor.dtype} of shape {list(tensor.shape)}; the model needs {dtype} of "
                f"shape {list(shape)}"
            )
        return tensor


def _blank(shape: torch.Size, dtype: torch.dtype) -> Tensor:
    return torch.zeros((), dtype=dtype, device="cpu").expand(shape)


def _put(model: nn.Module, name: str, layer: PackedExperts) -> None:
    vars(layer)["_is_hf_initialized"] = True  # or the loader might take the codes for floats
    model.set_submodule(name, layer)


def packed_layers(model: nn.Module) -> dict[str, PackedExperts]:
    modules = model.named_modules(remove_duplicate=False)
    return {name: module for name, module in modules if isinstance(module, PackedExperts)}


def drop_conversions(model: Any) -> None:
    """Saving runs the converters backwards, but what is packed is already in its stored form."""
    keys = [
        f"{n}.{leaf}" for n, layer in packed_layers(model).items() for leaf in layer._parameters
    ]

    def is_kept(conversion: Any) -> bool:
        if not isinstance(conversion, WeightConverter):
            return True
        if any(isinstance(step, Operation) for step in conversion.operations):
            return False
        reverse = conversion.reverse_transform() if keys else None
        return not (reverse and any(reverse.rename_source_key(key)[1] for key in keys))

    conversions = getattr(model, "_weight_conversions", None)
    if conversions is None:  # saving would use these
        defaults = get_model_conversion_mapping(model, add_legacy=False)
        conversions = [each for each in defaults if not isinstance(each, PrefixChange)]
    model._weight_conversions = list(filter(is_kept, conversions))


def own_config(model: Any) -> Any:
    """Models built from one configuration share it, and the others are still dense."""
    shared, own = model.config, copy.copy(model.config)
    for module in model.modules():
        if vars(module).get("config") is shared:
            module.config = own
    return own


def write_record(model: Any) -> None:
    """Names are relative to the base model, so that any head can load them."""
    prefix = f"{model.base_model_prefix}."
    layers = packed_layers(model).items()
    vars(model.config).pop(EXPERT_RECORD, None)
    if layers:
        record = {name.removeprefix(prefix): layer.encoding._asdict() for name, layer in layers}
        setattr(model.config, EXPERT_RECORD, record)


def read_record(model: Any) -> dict[str, PackedExperts]:
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    modules, layers = dict(model.named_modules(remove_duplicate=False)), {}
    for relative, encoding in getattr(model.config, EXPERT_RECORD, {}).items():
        name = prefix + relative if prefix + relative in modules else relative
        try:
            if name not in modules:
                raise ValueError("the model has no such module")
            layers[name] = _fused.empty_replacement(modules[name], Encoding.checked(**encoding))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"cannot load {relative} of config.json's {EXPERT_RECORD}: {error}"
            ) from None
    return layers


def raise_first(faults: list[str]) -> None:
    if faults:
        more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        raise ValueError(f"cannot load {faults[0]}{more}")
