"""Matches an adapter to a model's weights, and adds it to them."""

import dataclasses
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from unmoat._checkpoints.adapter import Adapter, Factors, floats
from unmoat._checkpoints.layout import Layout
from unmoat._checkpoints.reading import Array, Checkpoint, Entry
from unmoat._checkpoints.weights import Weight

Change = Callable[[Array], None]  # in place, to a dense weight in float32


class Merge:
    """Checks everything that needs no values, so that a mismatch is found before any writing."""

    def __init__(
        self, base: Checkpoint, weights: dict[str, Weight], layout: Layout, adapter: Adapter
    ) -> None:
        self.weights, self.config = dict(weights), dict(base.config)
        self.changes: dict[str, list[Change]] = {}
        self._base, self._layout, self._adapter = base, layout, adapter
        self._stacks = {layout.relative(name): stack for name, stack in layout.stacks.items()}
        self._keys = {layout.relative(key): key for key in weights}
        self._keys |= {layout.relative(layout.name(key)): key for key in weights}

        copies = self._copy_tied()
        self._replace()
        for factors in adapter.factors:
            self._adapt(factors)
        self._check_complete()
        self._settle_ties(copies)

    def _key(self, name: str) -> str | None:
        return self._keys.get(self._layout.relative(name))

    def _tied_keys(self) -> list[list[str]]:
        groups: dict[str, list[str]] = {}
        for name, shared in self._layout.ties.items():
            groups.setdefault(shared, [shared]).append(name)
        return [[self._key(name) or name for name in group] for group in groups.values()]

    def _copy_tied(self) -> list[str]:
        """An adapter may change one of two tied weights, so each needs a key of its own."""
        copies = []
        for group in self._tied_keys():
            stored = next(self.weights[key] for key in group if key in self.weights)
            for key in (key for key in group if key not in self.weights):
                self.weights[key] = dataclasses.replace(stored, key=key)
                self._keys[self._layout.relative(key)] = key
                copies.append(key)
        return copies

    def _replace(self) -> None:
        replaced = {}
        for name, entry in self._adapter.replacements.items():
            if (key := self._key(name)) is None:
                raise entry.fault(f"{self._base.path} has no {name} for it to replace")
            replaced[key] = entry
        for group in self._tied_keys():  # peft loads these in place, but copies modules_to_save
            for key in (key for key in group if key in replaced):
                if not self._is_saved_module(self._layout.name(key)):
                    replaced = dict.fromkeys(group, replaced[key]) | replaced
        for key, entry in replaced.items():
            shape = self._layout.dense_shape(self.weights[key])
            is_vocabulary = self._layout.name(key) in self._layout.vocabulary
            if entry.shape[is_vocabulary:] != shape[is_vocabulary:]:
                raise self._mismatch(entry, entry.shape, key)
            self.weights[key] = dataclasses.replace(Weight.dense(entry), key=key)
            if entry.shape != shape:
                self._resize(entry, replaced)

    def _is_saved_module(self, name: str) -> bool:
        saved = self._adapter.files.config.get("modules_to_save") or ()
        return any(f"{module}." in name for module in saved)

    def _resize(self, entry: Entry, replaced: dict[str, Entry]) -> None:
        for key in map(self._key, sorted(self._layout.vocabulary)):
            if key and (key not in replaced or replaced[key].shape[0] != entry.shape[0]):
                raise entry.fault(f"it has {entry.shape[0]} tokens, but {key} has not")
        text: dict[str, Any] = self.config
        if "text_config" in text:
            text = self.config["text_config"] = dict(self.config["text_config"])
        text["vocab_size"] = entry.shape[0]

    def _mismatch(self, entry: Entry, shape: tuple[int, ...], key: str) -> ValueError:
        own = list(self._layout.dense_shape(self.weights[key]))
        return entry.fault(f"it is for a shape of {list(shape)}, but the base's {key} has {own}")

    def _adapt(self, factors: Factors) -> None:
        key = self._key(f"{factors.module}.weight")
        if key is None:
            self._adapt_experts(factors)
            return
        is_turned = factors.is_embedding or key in self._layout.transposed
        if self._layout.is_guessed and not self.weights[key].is_packed:
            is_turned |= bool(self._adapter.files.config.get("fan_in_fan_out"))
        shape = self._layout.dense_shape(self.weights[key])
        wanted = factors.shape[::-1] if is_turned else (factors.b.shape[0], *factors.a.shape[1:])
        if shape != wanted:
            raise self._mismatch(factors.a, wanted, key)
        is_parameter = self._adapter.targets(f"{factors.module}.weight", "target_parameters")
        scale = self._adapter.scale(factors.module + ".weight" * is_parameter, factors, 1)
        self._change(key, _add_product, factors, scale, is_turned)
        if factors.bias:
            if (key := self._key(f"{factors.module}.bias")) is None:
                raise factors.bias.fault("the base's layer has no bias to add it to")
            self._change(key, _add_bias, factors.bias, scale)

    def _adapt_experts(self, factors: Factors) -> None:
        """peft's keys name only the module, so the shapes must tell which of its weights."""
        module = self._layout.relative(factors.module)
        shapes = {
            name: shape
            for name in (*self._keys, *self._stacks)
            if name.rpartition(".")[0] == module and len(shape := self._fused_shape(name)) == 3
        }
        if not shapes:
            raise factors.a.fault(f"{self._base.path} has no weight for {factors.module}")
        fitting = [name for name in shapes if sorted(shapes[name][1:]) == sorted(factors.shape)]
        if len(fitting) != 1:
            raise factors.a.fault(
                f"it is for a shape of {list(factors.shape)}, but the base's experts have "
                + " and ".join(str(list(shape[1:])) for shape in shapes.values())
            )
        (name,) = fitting
        experts, rows, columns = shapes[name]
        target = f"{factors.module}.{name.rpartition('.')[2]}"
        scale = self._adapter.scale(target, factors, experts)
        is_turned = factors.shape != (rows, columns)
        if rows == columns:
            is_turned = self._keys.get(name) in self._layout.transposed
            is_turned |= not self._adapter.orients_experts
        first = 0
        for key in self._stacks[name][0] if name in self._stacks else [self._keys[name]]:
            self._change(key, _add_expert_rows, factors, scale, is_turned, experts, first)
            first += self.weights[key].shape[0]

    def _fused_shape(self, name: str) -> tuple[int, ...]:
        if name not in self._stacks:
            return self._layout.dense_shape(self.weights[self._keys[name]])
        keys, experts = self._stacks[name]
        rows = sum(self.weights[key].shape[0] for key in keys)
        return experts, rows // experts, *self.weights[keys[0]].shape[1:]

    def _change(self, key: str, function: Callable[..., None], *arguments: Any) -> None:
        self.changes.setdefault(key, []).append(functools.partial(function, *arguments))

    def _check_complete(self) -> None:
        """An adapter of a shallower model fits every layer that it has."""
        config = self._adapter.files.config
        if config.get("layers_to_transform") is not None or config.get("exclude_modules"):
            return
        kinds = {re.sub(r"\d+", "", key) for key in self.changes}
        for key in sorted(self._layout.linear - self.changes.keys()):
            module = self._layout.name(key).removesuffix(".weight")
            is_due = self._adapter.targets(module, "target_modules")
            if is_due and re.sub(r"\d+", "", key) in kinds and not self._is_saved_module(key):
                path = self._adapter.files.path
                raise ValueError(f"{path} targets {module}, but has nothing for it")

    def _settle_ties(self, copies: list[str]) -> None:
        """The merged model computes what the adapted one does, even if that unties its head."""
        parted = [group for group in self._tied_keys() if not self._stay_equal(group)]
        if parted and self.config.get("is_encoder_decoder"):
            raise ValueError(
                f"{self._adapter.files.path} changes one of {', '.join(parted[0])}, which this "
                "model must share"
            )
        if parted:
            self.config["tie_word_embeddings"] = False
            if "tie_word_embeddings" in self.config.get("text_config", ()):
                untied = {**self.config["text_config"], "tie_word_embeddings": False}
                self.config["text_config"] = untied
        else:
            for key in copies:
                del self.weights[key]

    def _stay_equal(self, group: list[str]) -> bool:
        if any(key in self.changes for key in group):
            return False
        first, *others = entries = [self.weights[key].parts[0] for key in group]
        if not any(entry in self._adapter.replacements.values() for entry in entries):
            return True
        return all(np.array_equal(first.read(), other.read()) for other in others)


def _add_product(factors: Factors, scale: float, is_turned: bool, weight: Array) -> None:
    matrix = weight.T if is_turned else weight.reshape(len(weight), -1)
    a, b = (floats(entry).reshape(entry.shape[0], -1) for entry in (factors.a, factors.b))
    matrix += (b * np.float32(scale)) @ a
    if factors.magnitude:
        norms = np.linalg.norm(matrix, axis=1)
        norms[norms == 0] = 1
        matrix *= (floats(factors.magnitude).reshape(-1) / norms)[:, None]


def _add_bias(entry: Entry, scale: float, bias: Array) -> None:
    bias += floats(entry) * np.float32(scale)


def _add_expert_rows(
    factors: Factors, scale: float, is_turned: bool, experts: int, first: int, weight: Array
) -> None:
    """`weight` is all the experts, or those of their rows that start at `first`."""
    a = floats(factors.a).reshape(experts, -1, factors.shape[1])
    b = floats(factors.b).reshape(factors.shape[0], -1, experts).transpose(2, 0, 1)
    left, right = (a.swapaxes(1, 2), b.swapaxes(1, 2)) if is_turned else (b, a)
    start, row = divmod(first, left.shape[1])
    for expert, matrix in enumerate(weight.reshape(-1, *weight.shape[-2:]), start):
        rows = left[expert, row : row + len(matrix)] * np.float32(scale)
        matrix += rows @ np.ascontiguousarray(right[expert])
