"""Whole models. transformers is imported only by the functions that need it."""

import importlib.util
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from unmoat import _dtypes, _native
from unmoat._frameworks.torch import from_torch_device
from unmoat._operations import quantize
from unmoat.torch import _fused, _trainer
from unmoat.torch._experts import PROJECTIONS, Encoding, PackedExperts
from unmoat.torch._int8_linear import Linear8bitLt
from unmoat.torch._linear import Linear4bit

Model = TypeVar("Model", bound=nn.Module)

# Layers of transformers whose owners compute with their weights, and so would read our codes.
_READ_BY_OWNER = (
    "dt_proj",
    "altup.correction_coefs",
    "altup.prediction_coefs",
    "router.classifier",
)


def install() -> None:
    """Makes transformers use our layers for bitsandbytes' 4-bit and 8-bit formats, and MXFP4.

    It also lets peft train adapters on them and merge those, and gives Trainer our optimizers,
    with no need for bitsandbytes.
    """
    from unmoat.torch._transformers import register

    register()
    _trainer.register()
    register_with_peft()


def load(
    name_or_folder: str | os.PathLike[str],
    device: torch.device | str | int = "cpu",
    dtype: torch.dtype = torch.bfloat16,
    *,
    format: str | None = None,
    nested: bool = False,
    **options: Any,
) -> Any:
    """Opens a causal language model with 4-bit layers that compute in `dtype`.

    A checkpoint that is not quantised yet is encoded as `format` and `nested` say, one layer at a
    time; by default "mxfp4" for GPT-OSS, and else "nf4". `options` go to `from_pretrained`.
    """
    Encoding.checked("nf4" if format is None else format, None, nested)
    if options.get("output_loading_info"):
        raise ValueError("for output_loading_info, call install() and then from_pretrained")
    dtype = getattr(torch, _dtypes.float_name(dtype, "dtype"))
    place = from_torch_device(f"cuda:{device}" if isinstance(device, int) else device)
    _native.device_count(place[0])  # raises, with the reason, before any download
    # Anything else may be a hub name.
    path = os.fspath(name_or_folder)
    if path.startswith(("/", ".")) and not os.path.exists(path):
        raise FileNotFoundError(f"there is no folder {path}")
    from unmoat.torch._transformers import load_causal_model

    # PyTorch has a "hip" device type too, but no build of it puts tensors there.
    target = torch.device(device.replace("hip", "cuda") if isinstance(device, str) else device)
    model = load_causal_model(name_or_folder, target, dtype, format, nested, options)
    if getattr(model, "is_quantized", False):  # and not decoded on request
        _finish(model)
    return model


def quantize_model(
    model: Model,
    format: str = "nf4",
    block: int | None = None,
    nested: bool = False,
    *,
    expert_format: str | None = None,
    skip: Iterable[str] = (),
) -> Model:
    """Packs the linear layers and fused experts of `model`, in place, and returns it.

    `format` is "nf4" or "fp4"; or "mxfp4", which packs only the experts. `expert_format` gives
    those another. It leaves the layers with tied weights, the output head of a transformers
    model, and the modules named in `skip`. If any layer fails, none is replaced.
    """
    encoding = expert_encoding = Encoding.checked(format, block, nested)
    if expert_format == "mxfp4":
        expert_encoding = Encoding.checked(expert_format, None, False)
    elif expert_format is not None:
        if format == "mxfp4":
            raise ValueError(
                f"format 'mxfp4' packs only experts, but expert_format={expert_format!r}"
            )
        expert_encoding = Encoding.checked(expert_format, block, nested)
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}; it must be a torch.nn.Module")
    if is_linear(model) or _fused.is_fused(model):
        raise ValueError("a lone layer cannot be replaced in place; wrap it in nn.Sequential")
    if _holds(model, _loaded_class("peft.tuners.tuners_utils", "BaseTunerLayer")):
        raise ValueError("model has peft's adapters; quantise before adding them, or merge them")
    skip = [skip] if isinstance(skip, str) else list(skip)
    _warn_of_unknown(model, skip)
    read = [] if format == "mxfp4" else keep_read_layers(model, _is_wanted(skip))
    always_kept = set(read)
    is_transformers = isinstance(
        model, _loaded_class("transformers.modeling_utils", "PreTrainedModel")
    )
    if is_transformers:
        from unmoat.torch._transformers import default_skips

        always_kept |= default_skips(model)
    kept = {*always_kept, *skip}

    replacements: dict[str, nn.Module] = {}
    made: dict[nn.Module, nn.Module] = {}  # a module may have several names
    experts = _fused.empty_replacements(model, expert_encoding, _is_wanted(kept))
    for name in (*experts, *(() if format == "mxfp4" else find_targets(model, kept))):
        module = model.get_submodule(name)
        if module not in made:
            try:
                made[module] = _pack(module, experts.get(name), encoding)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{name}: {error}") from None
        replacements[name] = made[module]
    for name, layer in replacements.items():
        model.set_submodule(name, layer)
    if is_transformers and replacements:
        from unmoat.torch._transformers import record_quantization

        # In full, since transformers matches a part of a name by other rules than `skip`.
        dense = {*always_kept, *_dense_layers(model)}
        record_quantization(model, encoding, sorted(dense) if skip or read else None)
    _avoid_fused_encoders(model)
    _finish(model)
    return model


def _warn_of_unknown(model: nn.Module, skip: list[str]) -> None:
    names = [name for name, _ in model.named_modules(remove_duplicate=False)]
    for skipped in skip:
        if all(map(_is_wanted([skipped]), names)):
            warnings.warn(f"skip={skipped!r} names no module of this model", stacklevel=3)


def _dense_layers(model: nn.Module) -> list[str]:
    modules = model.named_modules(remove_duplicate=False)
    return [name for name, module in modules if is_linear(module) or _fused.is_fused(module)]


@torch.inference_mode(False)  # or no backward pass could use the layer
def _pack(module: Any, experts: PackedExperts | None, encoding: Encoding) -> nn.Module:
    if experts is not None:
        for projection in PROJECTIONS:
            experts.set_weight(projection, _fused.oriented(module, getattr(module, projection)))
        return experts
    layer = empty_replacement(module)
    layer._adopt(quantize(dense_weight(module, module.weight), *encoding), torch.uint8)
    return layer


def _holds(model: nn.Module, kind: Any) -> bool:
    return any(isinstance(module, kind) for module in model.modules())


def _finish(model: nn.Module) -> None:
    if _holds(model, PackedExperts):
        register_with_peft()
    elif not _holds(model, Linear4bit) and not _holds(model, Linear8bitLt):
        warnings.warn(
            f"no layer of this {type(model).__name__} was quantised; only fused experts are and, "
            "but for 'mxfp4', nn.Linear itself and Conv1D, unless they are tied or skipped",
            stacklevel=3,
        )
    elif "peft" in sys.modules:
        register_with_peft()


def register_with_peft() -> None:
    if importlib.util.find_spec("peft") is None:
        return
    try:
        from unmoat.torch._peft import register

        register()
    except (AttributeError, ImportError) as error:
        warnings.warn(
            f"this peft cannot merge into packed layers, or adapt experts: {error}", stacklevel=3
        )


def _avoid_fused_encoders(model: nn.Module) -> None:
    """In inference PyTorch's encoder bypasses its layers, and would read our codes as weights."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer) and _holds(module, Linear4bit):
            module.activation_relu_or_gelu = 0
        elif isinstance(module, nn.TransformerEncoder) and _holds(module, Linear4bit):
            module.use_nested_tensor = False


def _loaded_class(module: str, name: str) -> Any:
    """A class; or, if its module is not imported, something with no instances."""
    return getattr(sys.modules.get(module), name, ())


def is_linear(module: nn.Module) -> bool:
    conv1d = _loaded_class("transformers.pytorch_utils", "Conv1D")
    # A subclass of nn.Linear has its own forward, or an owner that reads its weight.
    return type(module) is nn.Linear or isinstance(module, conv1d)


def dense_weight(module: nn.Module, weight: Any) -> Tensor:
    """As [out, in]. Conv1D keeps it transposed."""
    oriented: Tensor = weight if isinstance(module, nn.Linear) else weight.T
    return oriented


def _is_wanted(skip: Iterable[str]) -> Callable[[str], bool]:
    skipped = [re.compile(rf"(^|\.){re.escape(name)}(\.|$)") for name in skip]
    return lambda name: not any(pattern.search(name) for pattern in skipped)


def find_targets(model: nn.Module, skip: Iterable[str]) -> dict[str, nn.Module]:
    """The layers to quantise, under each of their names."""
    owners = Counter(id(p) for module in model.modules() for p in module.parameters(recurse=False))
    is_wanted = _is_wanted(skip)
    return {
        name: module
        for name, module in model.named_modules(remove_duplicate=False)
        if is_linear(module) and owners[id(module.weight)] == 1 and is_wanted(name)
    }


def keep_read_layers(model: nn.Module, wanted: Callable[[str], bool]) -> list[str]:
    """The names to skip because the model reads those layers' weights. It warns of each."""
    targets = [f".{name}" for name in find_targets(model, ()) if wanted(name)]
    names = [name for name in _READ_BY_OWNER if any(t.endswith(f".{name}") for t in targets)]
    for name in names:
        warnings.warn(f"{name} stays dense: the model reads its weight directly", stacklevel=3)
    return names


def empty_replacement(module: Any) -> Linear4bit:
    """A Linear4bit with the shape, bias and mode of `module`, and no weight yet."""
    n, k = dense_weight(module, module.weight).shape
    layer = Linear4bit(k, n, bias=False, device="meta")
    layer.bias, layer._replaces_conv1d = module.bias, not isinstance(module, nn.Linear)
    return layer.train(module.training)
