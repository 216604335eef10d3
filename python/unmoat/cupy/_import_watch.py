"""Waits for the program to import cupyx.distributed.

We must not import it ourselves: that loads NCCL and starts MPI, which may open the GPU's driver.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

NAME = "cupyx.distributed"


class _Loader(Loader):
    def __init__(self, theirs: Any, imported: Callable[[ModuleType], None]) -> None:
        self._theirs, self._imported = theirs, imported

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._theirs
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\s*nccl library could not be loaded")
            self._theirs.exec_module(module)
        self._imported(module)


class ImportWatch(MetaPathFinder):
    def __init__(self, imported: Callable[[ModuleType], None]) -> None:
        self._imported = imported

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != NAME:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = _Loader(spec.loader, self._imported)
                return spec
        return None
