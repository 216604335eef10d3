"""What the 4-bit and 8-bit layers share: loading a weight that may be packed."""

from typing import Any

from torch import Tensor, nn


class PackedLinear(nn.Linear):
    _ENTRY_KEYS: tuple[tuple[str, str], ...]  # each entry that goes with codes, and its key

    def _shape(self) -> tuple[int, int]:
        return self.out_features, self.in_features

    def _loads_packed(self, weight: Tensor) -> bool:
        """Whether it or this layer's own weight is codes."""
        raise NotImplementedError

    def _load_weight(self, weight: Tensor, entries: dict[str, Tensor], assign: bool) -> None:
        raise NotImplementedError

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        key, rest = prefix + "weight", dict(state_dict)
        places = {name: prefix + suffix for name, suffix in self._ENTRY_KEYS}
        entries = {name: rest.pop(place) for name, place in places.items() if place in rest}
        assign = local_metadata.get("assign_to_params_buffers", False) or self.weight.is_meta
        is_packed = key in rest and (bool(entries) or self._loads_packed(rest[key]))
        if is_packed:
            try:
                self._load_weight(rest.pop(key), entries, assign)
            except (TypeError, ValueError) as error:
                error_msgs.append(f"{key}: {error}")
                return
        metadata = {**local_metadata, "assign_to_params_buffers": assign}
        super()._load_from_state_dict(
            rest if is_packed else state_dict,
            prefix,
            metadata,
            strict,
            missing_keys,
            unexpected_keys,
            error_msgs,
        )
        if is_packed:
            missing_keys[:] = [name for name in missing_keys if name not in (key, *places.values())]
