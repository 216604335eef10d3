"""Writes a checkpoint as its tensors are made. safetensors' own writer needs them all at once."""

import codecs
import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from unmoat._checkpoints.reading import DTYPES, INDEX_SUFFIX, SUFFIX, Array, Entry
from unmoat._checkpoints.staging import is_lone_file, staged

_CODES = {name: code for code, name in DTYPES.items()}
_ALIGNMENT = 8
_HEADER_BYTES_PER_TENSOR = 192  # besides its key


class Step(NamedTuple):
    """`make` returns an array for each of `keys`. They go to the shard that matches `source`'s."""

    source: Entry
    keys: Sequence[str]
    make: Callable[[], Sequence[Array]]


def write_checkpoint(
    destination: Path, steps: Sequence[Step], config: dict[str, Any], companions: Mapping[str, Path]
) -> int:
    """Returns the size of the tensors."""
    shards: dict[str, list[Step]] = {}
    files = list(dict.fromkeys(step.source.file for step in steps))
    for step in steps:
        part = f"-{files.index(step.source.file) + 1:05}-of-{len(files):05}" * (len(files) > 1)
        name = destination.name if is_lone_file(destination) else f"model{part}{SUFFIX}"
        shards.setdefault(name, []).append(step)

    with staged(destination) as stage, progress(sum(s.source.nbytes for s in steps)) as advance:
        if not is_lone_file(destination):
            for name, file in companions.items():
                _copy(file, stage / name)
            if config:
                _write_json(stage / "config.json", config)
        size = sum(_write_shard(stage / name, shard, advance) for name, shard in shards.items())
        if len(shards) > 1:
            places = {key: name for name in shards for step in shards[name] for key in step.keys}
            index = {"metadata": {"total_size": size}, "weight_map": dict(sorted(places.items()))}
            _write_json(stage / f"model{INDEX_SUFFIX}", index)
    return size


@contextlib.contextmanager
def progress(total_bytes: int) -> Iterator[Callable[[int], object]]:
    """A bar on a terminal, erased at the end so that an error has the line to itself."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=total_bytes, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    with source.open("rb") as reader, target.open("wb") as writer:
        if source.suffix == ".json":  # transformers cannot read past a byte-order mark
            writer.write(reader.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8))
        shutil.copyfileobj(reader, writer)


def _write_json(file: Path, fields: dict[str, Any]) -> None:
    file.write_text(json.dumps(fields, indent=2) + "\n")


def _write_shard(path: Path, steps: Sequence[Step], advance: Callable[[int], object]) -> int:
    """The header comes last, into room that was left for it; the format lets spaces pad it."""
    room = 64 + sum(len(json.dumps(k)) + _HEADER_BYTES_PER_TENSOR for s in steps for k in s.keys)
    room += -(8 + room) % 64
    with path.open("wb") as file, tempfile.TemporaryFile(dir=path.parent) as spool:
        file.seek(8 + room)
        shard = _Shard(file, spool)
        with ThreadPoolExecutor(1) as writer:  # one step is written while the next is made
            written: Future[None] = writer.submit(lambda: None)
            for step in steps:
                arrays = dict(zip(step.keys, step.make(), strict=True))
                written.result()
                written = writer.submit(shard.add, arrays)
                del arrays
                advance(step.source.nbytes)
            written.result()
        header = shard.finish()
        if len(header) > room:
            raise ValueError(f"the tensors of {steps[0].source.file} have too many dimensions")
        file.seek(0)
        file.write(room.to_bytes(8, "little") + header.ljust(room))
    return shard.size


class _Shard:
    """The format allows no gaps, so a tensor that would misalign the next waits in `spool`."""

    def __init__(self, file: IO[bytes], spool: IO[bytes]) -> None:
        self.size = 0
        self._file, self._spool = file, spool
        self._header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
        self._waiting: list[tuple[int, int, str, np.dtype[Any], tuple[int, ...]]] = []

    def add(self, arrays: Mapping[str, Array]) -> None:
        start = self._file.tell()
        for key, array in arrays.items():
            if array.nbytes % _ALIGNMENT:
                place = self._spool.tell()
                self._waiting.append((-array.itemsize, place, key, array.dtype, array.shape))
                self._spool.write(_bytes_of(array))
            else:
                self._append(key, array)
        # This starts the disk on them now, which leaves little for the final sync to wait for.
        self._file.flush()
        length = self._file.tell() - start
        os.posix_fadvise(self._file.fileno(), start, length, os.POSIX_FADV_DONTNEED)

    def finish(self) -> bytes:
        """Returns the header."""
        for _, place, key, dtype, shape in sorted(self._waiting):
            array = np.empty(shape, dtype)
            self._spool.seek(place)
            _bytes_of(array)[:] = self._spool.read(array.nbytes)
            self._append(key, array)
        return json.dumps(self._header, separators=(",", ":")).encode()

    def _append(self, key: str, array: Array) -> None:
        span = [self.size, self.size + array.nbytes]
        code = _CODES[str(array.dtype)]
        self._header[key] = {"dtype": code, "shape": array.shape, "data_offsets": span}
        self._file.write(_bytes_of(array))
        self.size += array.nbytes


def _bytes_of(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
