"""Greedy decoding of a Llama or a GPT-OSS, one step at a time."""

import inspect
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache


def _cache_keyword(model: Any) -> str:
    """Which depends on the version of transformers."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


class EagerDecoder:
    """With transformers' own growing cache."""

    def __init__(self, model: Any, prompt: Tensor) -> None:
        self._model, self.tokens = model, prompt
        self._options = {_cache_keyword(model): DynamicCache(config=model.config)}
        self.step()

    def step(self) -> Tensor:
        output = self._model(self.tokens, use_cache=True, logits_to_keep=1, **self._options)
        logits: Tensor = output.logits
        self.tokens = logits.argmax(-1)
        return logits


class _StaticCache:
    """Keys and values at fixed addresses, written at positions that live on the device."""

    def __init__(self, length: int, positions: Tensor) -> None:
        self._length, self.positions = length, positions
        self._layers: dict[int, list[Tensor]] = {}

    def update(self, keys: Tensor, values: Tensor, layer: int, **_: Any) -> tuple[Tensor, Tensor]:
        if layer not in self._layers:
            batch, heads, _tokens, width = keys.shape
            shape = (batch, heads, self._length, width)
            self._layers[layer] = [keys.new_zeros(shape), values.new_zeros(shape)]
        all_keys, all_values = self._layers[layer]
        all_keys.index_copy_(2, self.positions, keys)
        all_values.index_copy_(2, self.positions, values)
        return all_keys, all_values


class StaticDecoder:
    """A step changes tensors in place and never waits for the device, so a graph can hold it."""

    def __init__(self, model: Any, prompt: Tensor, steps: int) -> None:
        self._model, self._dtype, self._start = model, model.dtype, prompt.shape[1]
        length = -(-(self._start + steps) // 16) * 16  # fused attention wants an aligned mask
        self._slots = torch.arange(length, device=prompt.device)
        self._positions = self._slots[: self._start]
        self._prepare(len(prompt))
        self._first_tokens = self.logits(prompt).argmax(-1)
        self.tokens = self._first_tokens.clone()
        self._positions = torch.full((1,), self._start, device=prompt.device)

    def _prepare(self, batch: int) -> None:
        self._cache = _StaticCache(len(self._slots), self._positions)
        self._options = {_cache_keyword(self._model): self._cache}

    def rewind(self) -> None:
        """Back to just after the prompt."""
        self.tokens.copy_(self._first_tokens)
        self._positions.fill_(self._start)

    def step(self) -> None:
        self.tokens.copy_(self.logits(self.tokens).argmax(-1))
        self._positions.add_(1)

    def _mask(self, batch: int, window: int | None) -> Tensor:
        positions = self._positions[:, None]
        hidden = self._slots > positions
        if window is not None:
            hidden |= self._slots <= positions - window
        # Additive, so that no layer has to convert it.
        mask = torch.zeros_like(hidden, dtype=self._dtype).masked_fill_(hidden, -torch.inf)
        return mask.expand(batch, 1, -1, -1)

    def logits(self, tokens: Tensor) -> Tensor:
        """Of what follows `tokens`, which it puts in the cache without moving on."""
        self._cache.positions = self._positions
        mask: Any = self._mask(len(tokens), None)
        if window := getattr(self._model.config, "sliding_window", None):
            mask = {"full_attention": mask, "sliding_attention": self._mask(len(tokens), window)}
        output = self._model(
            tokens,
            attention_mask=mask,
            position_ids=self._positions[None],
            use_cache=True,
            logits_to_keep=1,
            **self._options,
        )
        logits: Tensor = output.logits
        return logits
