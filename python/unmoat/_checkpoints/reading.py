"""Finds a checkpoint's files, checks them, and maps their tensors."""

import json
import logging
import math
import mmap
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes  # noqa: F401  (teaches NumPy the small floats' names)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

Array: TypeAlias = NDArray[Any]

DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
SUFFIX, INDEX_SUFFIX = ".safetensors", ".safetensors.index.json"
_PICKLES = (".bin", ".pt", ".pth", ".ckpt", ".pkl")
_WEIGHTS = (SUFFIX, ".gguf", *_PICKLES, ".h5", ".msgpack", ".onnx", ".onnx_data", ".ot", ".tflite")
_TEMPLATES = "additional_chat_templates"
_PICKLE = "it is a pickle, which can run code and is never opened; convert it to safetensors"
_SIGNATURES = {
    b"GGUF": "it is GGUF, which Unmoat does not read",
    b"PK\x03\x04": _PICKLE,
    **{bytes([0x80, protocol]): _PICKLE for protocol in range(2, 6)},
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
}


@dataclass(frozen=True)
class Entry:
    """Where a tensor lies."""

    key: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def read(self) -> Array:
        """Mapped on its own, so that its pages leave the process with the array."""
        if self.nbytes == 0:
            return np.empty(self.shape, self.dtype)
        lead = self.offset % mmap.ALLOCATIONGRANULARITY
        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
        with self.file.open("rb") as file:
            size, start = lead + self.nbytes, self.offset - lead
            pages = mmap.mmap(file.fileno(), size, flags, mmap.PROT_READ, offset=start)
        array = np.frombuffer(pages, self.dtype, offset=lead).reshape(self.shape)
        return array if array.flags.aligned else array.copy()

    def fault(self, cause: object) -> ValueError:
        return ValueError(f"{self.file}: {self.key}: {cause}")


@dataclass(frozen=True)
class Checkpoint:
    path: Path  # the folder, or a lone file
    config: dict[str, Any]  # empty if there is none
    entries: dict[str, Entry]

    def companions(self) -> dict[str, Path]:
        """The tokenizer, the generation settings and whatever else is not a weight."""
        if not self.path.is_dir():
            return {}
        return {
            str(file.relative_to(self.path)): file
            for file in sorted([*self.path.iterdir(), *self.path.glob(f"{_TEMPLATES}/*")])
            if not file.is_dir()
            and not file.name.startswith((".", "adapter_"))
            and not file.name.endswith((*_WEIGHTS, ".index.json"))
            and file.name != "config.json"
        }


def open_checkpoint(source: str, stem: str = "model", config: str = "config.json") -> Checkpoint:
    """`source` is a folder, a safetensors file or a hub name."""
    path = Path(source) if os.path.exists(source) else _download(source, stem)
    if not path.is_dir():
        is_whole = path.name == stem + SUFFIX and (path.parent / config).exists()
        if not is_whole and path.name != stem + INDEX_SUFFIX:
            return Checkpoint(path, {}, _read_header(path))
        path = path.parent
    fields = read_json(path / config) if os.path.lexists(path / config) else {}
    return Checkpoint(path, fields, _read_folder(path, stem))


def read_json(file: Path) -> dict[str, Any]:
    try:
        fields = json.loads(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"{file} is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise ValueError(f"{file} is not a JSON object")
    return fields


def _download(name: str, stem: str) -> Path:
    is_name = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name, re.ASCII)
    if not is_name or name.endswith(_WEIGHTS) or os.path.isdir(os.path.dirname(name)):
        raise FileNotFoundError(f"there is no file or folder {name}")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if not os.isatty(2):
        disable_progress_bars()
    small = ("*.json", "*.txt", "*.model", "*.spm", "*.jinja", "*.tiktoken", "*.py", "LICENSE*")
    wanted = [stem + SUFFIX, f"{stem}*-of-*{SUFFIX}", *small]
    try:
        return Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns="original/*"))
    except Exception as error:  # the hub's client has no common base for its errors
        cause = str(error).strip().partition("\n")[0]
        raise OSError(f"{name} is not a file or folder, nor found on the hub: {cause}") from error


def _read_folder(folder: Path, stem: str) -> dict[str, Entry]:
    """Prefers the files that transformers would."""
    if os.path.lexists(folder / (stem + SUFFIX)):
        return _read_header(folder / (stem + SUFFIX))
    if os.path.lexists(folder / (stem + INDEX_SUFFIX)):
        return _read_shards(folder / (stem + INDEX_SUFFIX))
    names = sorted(file.name for file in folder.iterdir())
    if stem == "model" and "adapter_config.json" in names:
        raise ValueError(f"{folder} holds an adapter, not a model; see `unmoat merge`")
    if stem != "model" and "adapter_config.json" not in names:
        raise FileNotFoundError(f"{folder} is not an adapter: it has no adapter_config.json")
    if any(re.search(rf"-of-\d+\{SUFFIX}$", name) for name in names):
        raise FileNotFoundError(f"{folder} has shards, but no {stem}{INDEX_SUFFIX}")
    for suffixes in (SUFFIX, ".gguf", _PICKLES):
        files = [name for name in names if name.endswith(suffixes)]
        if len(files) > 1 and suffixes == SUFFIX:
            raise ValueError(f"{folder} has no {stem}{SUFFIX}; name one of {', '.join(files)}")
        if files:
            return _read_header(folder / files[0])
    raise FileNotFoundError(f"{folder} has no {stem}{SUFFIX} or {stem}{INDEX_SUFFIX}")


def _read_shards(index: Path) -> dict[str, Entry]:
    places = read_json(index).get("weight_map")
    if not isinstance(places, dict) or not places:
        raise ValueError(f"{index} has no weight_map")
    for key, name in places.items():
        if not isinstance(name, str) or os.path.isabs(name) or ".." in Path(name).parts:
            raise ValueError(f"{index}: {key} is said to be in {name!r}, outside the folder")
        if not (index.parent / name).is_file():
            raise FileNotFoundError(f"{index.parent / name}, the shard with {key}, is missing")
    entries: dict[str, Entry] = {}
    for name in sorted(set(places.values())):
        for key, entry in _read_header(index.parent / name).items():
            if places.get(key) != name:
                raise entry.fault(f"{index.name} does not list it in this shard")
            entries[key] = entry
    for key, name in places.items():
        if key not in entries:
            raise ValueError(f"{index.parent / name} lacks {key}, which {index.name} puts there")
    return entries


def _read_header(file: Path) -> dict[str, Entry]:
    with file.open("rb") as stream:
        start = stream.read(32)
    try:
        with safe_open(file, "numpy") as stored:
            slices = [(key, stored.get_slice(key)) for key in stored.offset_keys()]
            tensors = [(key, part.get_dtype(), tuple(part.get_shape())) for key, part in slices]
    except (SafetensorError, OSError) as error:
        causes = (cause for signature, cause in _SIGNATURES.items() if start.startswith(signature))
        damaged = f"it is truncated, or not a safetensors file ({error})"
        raise ValueError(f"{file}: {next(causes, damaged)}") from None
    if not tensors:
        raise ValueError(f"{file} holds no tensors")
    # The library has checked that the tensors fill the rest of the file, with no gaps.
    offset, entries = 8 + int.from_bytes(start[:8], "little"), {}
    for key, code, shape in tensors:
        if code not in DTYPES:
            raise ValueError(f"{file}: {key}: Unmoat does not read the dtype {code}")
        entries[key] = Entry(key, file, offset, DTYPES[code], shape)
        offset += entries[key].nbytes
    return entries
