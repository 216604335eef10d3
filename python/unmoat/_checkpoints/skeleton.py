"""Any model's layout, from the empty model that transformers builds. No remote code runs."""

import copy
import re
import warnings
from typing import Any

import torch
import transformers
from transformers import core_model_loading as loading
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.pytorch_utils import Conv1D
from transformers.quantizers.quantizers_utils import should_convert_module

from unmoat._checkpoints.layout import Layout
from unmoat._checkpoints.reading import Checkpoint
from unmoat._checkpoints.weights import Weight
from unmoat.torch import _fused
from unmoat.torch._models import find_targets, keep_read_layers
from unmoat.torch._transformers import default_skips

_Converted = dict[str, tuple[Any, dict[str, list[str]]]]  # by name: a converter; keys by pattern


def trace_layout(checkpoint: Checkpoint, weights: dict[str, Weight]) -> Layout | None:
    """None if transformers does not know the model."""
    if str(checkpoint.config["model_type"]) not in transformers.CONFIG_MAPPING:
        return None
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _trace(_build(checkpoint), checkpoint, weights)
    finally:
        transformers.logging.set_verbosity(verbosity)


def _build(checkpoint: Checkpoint) -> Any:
    fields = copy.deepcopy(checkpoint.config)
    fields.pop("quantization_config", None)
    try:
        config = transformers.CONFIG_MAPPING[fields["model_type"]].from_dict(fields)
        kinds = [getattr(transformers, name, None) for name in config.architectures or ()]
        if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            kinds.append(transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)])
        kind = next(filter(None, kinds), None) or transformers.MODEL_MAPPING[type(config)]
        with torch.device("meta"):
            return kind(config)
    except Exception as error:  # a model checks its fields in any way that it likes
        file = checkpoint.path / "config.json"
        raise ValueError(f"{file} does not describe a model: {error}") from error


def _trace(model: Any, checkpoint: Checkpoint, weights: dict[str, Weight]) -> Layout:
    state = model.state_dict()
    keys, converted = _match_keys(model, state, weights)
    layout = Layout(set(), model.base_model_prefix, {key: name for name, key in keys.items()})
    layout.skipped = sorted(default_skips(model))
    layout.ties = dict(model.all_tied_weights_keys)
    wide = [*(model._keep_in_fp32_modules or ()), *(model._keep_in_fp32_modules_strict or ())]
    layout.wide = {key for name, key in keys.items() if any(f".{w}." in f".{name}." for w in wide)}

    embeddings = _embeddings(model)
    for prefix, module in model.named_modules(remove_duplicate=False):
        names = [f"{prefix}.{leaf}" for leaf, p in module.named_parameters("", False) if p.ndim > 1]
        if isinstance(module, Conv1D) or getattr(module, "is_transposed", False):
            layout.transposed.update(keys[n] for n in names if n in keys and "bias" not in n)
        if module in embeddings:
            layout.vocabulary.update(names)
        layout.has_experts |= _fused.is_fused(module)
    if checkpoint.config.get("tie_word_embeddings") is False:  # T5 lists its head all the same
        layout.ties.pop("lm_head.weight", None)

    made = {*keys}
    for name, (converter, sources) in converted.items():
        first, *others = converter.target_patterns
        made.update([name, *(name.replace(first, other) for other in others)])
        if stack := _stack(converter, sources):
            layout.stacks[name] = (stack, len(state[name]))
    _check(model, checkpoint, weights, layout, made)

    def is_wanted(name: str) -> bool:
        return bool(should_convert_module(name, layout.skipped))

    read = keep_read_layers(model, is_wanted)
    for name in filter(is_wanted, find_targets(model, ())):
        if name.endswith(tuple(read)):
            layout.unfit[name] = "the model reads their weights directly"
        elif f"{name}.weight" not in keys:
            layout.unfit[name] = "transformers makes their weights from other tensors"
        else:
            layout.linear.add(keys[f"{name}.weight"])
    return layout


def _embeddings(model: Any) -> list[Any]:
    try:
        return [model.get_input_embeddings(), model.get_output_embeddings()]
    except NotImplementedError:
        return []


def _match_keys(
    model: Any, state: dict[str, Any], weights: dict[str, Weight]
) -> tuple[dict[str, str], _Converted]:
    """As transformers' loader does. First, the key of each name that is stored as it is."""
    mapping = get_model_conversion_mapping(model)
    renamings = [each for each in mapping if isinstance(each, loading.WeightRenaming)]
    converters = [each for each in mapping if isinstance(each, loading.WeightConverter)]
    by_pattern = {pattern: each for each in converters for pattern in each.source_patterns}
    keys: dict[str, str] = {}
    converted: _Converted = {}
    prefix = model.base_model_prefix
    for key in sorted(weights, key=loading.dot_natural_key):
        name, pattern = loading.rename_source_key(key, renamings, converters, prefix, state)
        if name not in state and key in state:
            name, pattern = key, None
        if name in state and pattern is None:
            keys[name] = key
        elif name in state:
            converted.setdefault(name, (by_pattern[pattern], {}))[1].setdefault(pattern, []).append(
                key
            )
    return keys, converted


def _stack(converter: Any, sources: dict[str, list[str]]) -> list[str]:
    steps = [(type(step).__name__, getattr(step, "dim", None)) for step in converter.operations]
    columns = [sources.get(pattern, []) for pattern in converter.source_patterns]
    stacked = [("MergeModulelist", 0), ("Concatenate", 1)]
    if steps not in (stacked[:1], stacked) or len(set(map(len, columns))) != 1:
        return []
    return [key for expert in zip(*columns, strict=True) for key in expert]


def _check(
    model: Any, checkpoint: Checkpoint, weights: dict[str, Weight], layout: Layout, made: set[str]
) -> None:
    shapes = {name: tuple(p.shape) for name, p in model.named_parameters(remove_duplicate=False)}
    for key, name in layout.names.items():
        if (shape := layout.dense_shape(weights[key])) != shapes.get(name, shape):
            raise (
                weights[key]
                .parts[0]
                .fault(
                    f"it has shape {list(shape)}, but config.json calls for {list(shapes[name])}"
                )
            )
    shared = {layout.ties.get(name, name) for name in made}
    optional = getattr(model, "_keys_to_ignore_on_load_missing", None) or ()
    for name in shapes:
        is_optional = any(re.search(pattern, name) for pattern in optional)
        if layout.ties.get(name, name) not in shared and not is_optional:
            raise ValueError(f"{checkpoint.path} lacks {name}, which {type(model).__name__} needs")
