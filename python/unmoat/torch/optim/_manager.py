"""Settings for single parameters."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary


class GlobalOptimManager:
    """Overrides a setting, such as "optim_bits" or "lr", for some parameters in every optimizer.

    An override follows the parameter object, which `Module.to` keeps, and dies with it.
    """

    @staticmethod
    def get_instance() -> "GlobalOptimManager":
        return GlobalOptimManager()

    def initialize(self) -> None:
        """Forgets every override."""
        overrides.clear()

    def register_parameters(self, params: Iterable[Any]) -> None:
        """For bitsandbytes' callers: parameters need no registering here."""

    def override_config(
        self,
        parameters: Tensor | Iterable[Tensor],
        key: str | None = None,
        value: Any = None,
        key_value_dict: dict[str, Any] | None = None,
    ) -> None:
        changes = {**(key_value_dict or {}), **({} if key is None else {key: value})}
        for parameter in [parameters] if isinstance(parameters, Tensor) else parameters:
            overrides[parameter] = {**overrides.get(parameter, {}), **changes}

    def register_module_override(
        self, module: nn.Module, param_name: str, config: dict[str, Any]
    ) -> None:
        self.override_config(getattr(module, param_name), key_value_dict=config)


overrides = WeakIdKeyDictionary()
