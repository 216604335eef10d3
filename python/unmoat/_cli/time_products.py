"""Times `linear` on one layer beside the floor and the peers."""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import unmoat as um
from unmoat._cli import four_bit_peers, layers, peer
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.bounds import ROUNDED_TOLERANCE
from unmoat._cli.timing import Timer, copies_beyond_cache, time_read
from unmoat._quantized import PARTS
from unmoat.torch import Linear4bit
from unmoat.torch._product import _product

_CHECKED_ROWS = 32
_REPACKED_ALWAYS_WINS = 64  # tokens; up to here its decoding path is many times slower


@dataclasses.dataclass
class _Contender:
    multiply: Callable[[Tensor, int], Tensor]  # x, and which copy of the weight
    copies: int
    tolerance: float = layers.PEER_TOLERANCE


def clone_quantized(q: um.Quantized) -> um.Quantized:
    parts = {name: getattr(q, name) for name in PARTS}
    return dataclasses.replace(q, **{n: p.clone() for n, p in parts.items() if p is not None})


def _ours(
    q: um.Quantized, copies: int, kernel: str | None, backward: bool, rounds: bool
) -> _Contender:
    weights = [clone_quantized(q) for _ in range(copies)]

    def multiply(x: Tensor, index: int) -> Any:
        if backward:
            return _product(x, None, *weights[index]._stored(), kernel, True)
        return um.linear(x, weights[index], kernel=kernel)

    return _Contender(multiply, copies, ROUNDED_TOLERANCE if rounds else layers.TOLERANCE)


def _bf16(decoded: Tensor) -> _Contender:
    copies = copies_beyond_cache(decoded.device, decoded.numel() * 2)
    weights = [decoded.to(torch.bfloat16) for _ in range(copies)]
    return _Contender(lambda x, i: torch.nn.functional.linear(x, weights[i]), copies)


def _bitsandbytes(layer: Linear4bit, copies: int) -> dict[str, _Contender]:
    matmul = peer.library().matmul_4bit

    def contender(data: Tensor, state: object) -> _Contender:
        weights = [(data.clone(), copy.deepcopy(state)) for _ in range(copies)]
        return _Contender(lambda x, i: matmul(x, *weights[i]), copies)

    return {path: contender(*packing) for path, packing in peer.packings(layer).items()}


def _four_bit_peer(name: str, source: Tensor) -> tuple[_Contender, Tensor]:
    """Also gives its weight, decoded."""
    make, decoded = four_bit_peers.MAKERS[name](source)
    products = [make() for _ in range(copies_beyond_cache(source.device, source.numel() // 2))]
    return _Contender(lambda x, i: products[i](x), len(products)), decoded


def _time_four_bit_peers(
    bench: Benchmark, timer: Timer, source: Tensor, tokens: list[int]
) -> dict[int, Result]:
    results: dict[int, Result] = {m: {} for m in tokens}
    for name in (name for name in bench.peers if name in four_bit_peers.MAKERS):
        what = "x".join(map(str, source.shape))
        made = bench.attempt(name, what, _four_bit_peer, name, source)
        for m in tokens:
            x = source.new_empty(m, source.shape[1]).normal_()
            results[m][name] = made and bench.attempt(
                name, f"{what} M={m}", _time, timer, made[0], x, made[1]
            )
    return results


def _time(timer: Timer, contender: _Contender, x: Tensor, decoded: Tensor) -> Result:
    rows = layers.spaced_rows(x, _CHECKED_ROWS)
    expected = x[rows].float() @ decoded.T
    error = layers.check_close(contender.multiply(x, 0)[rows], expected, contender.tolerance)
    return {**timer.measure(lambda i: contender.multiply(x, i), contender.copies), "error": error}


def _time_ours(
    timer: Timer, contender: _Contender, x: Tensor, decoded: Tensor, kernel: str | None
) -> Result | None:
    try:
        return {**_time(timer, contender, x, decoded), "kernel": um.last_kernel()}
    except um.UnsupportedError:
        if kernel is None:
            raise
        return None  # a forced kernel need not take every shape


def _time_best(timer: Timer, paths: dict[str, _Contender], x: Tensor, decoded: Tensor) -> Result:
    if "repacked" in paths and len(x) <= _REPACKED_ALWAYS_WINS:
        paths = {"repacked": paths["repacked"]}
    results = [{**_time(timer, path, x, decoded), "path": name} for name, path in paths.items()]
    return min(results, key=lambda result: result["us"])


def time_layer(
    bench: Benchmark,
    timer: Timer,
    shape: tuple[int, int],
    encodings: list[layers.Encoding],
    tokens: list[int],
    kernel: str | None,
    backward: bool,
) -> Iterator[Result]:
    n, k = shape
    source = layers.random_weight(shape, bench.device)
    bf16_results: dict[int, Result | None] = {}  # the same whatever the encoding
    others = {} if backward else _time_four_bit_peers(bench, timer, source, tokens)
    for encoding in encodings:
        what = f"{n}x{k} {' '.join(encoding)}{' backward' * backward}"
        q = encoding.quantize(source)
        decoded = um.dequantize(q, torch.float32)
        if backward:  # a view, so bf16 too reads the weight as the forward product stores it
            decoded = decoded.T
        copies = copies_beyond_cache(bench.device, q.nbytes)
        floor = bench.attempt(
            OURS, f"{what} floor", time_read, timer, bench.device, q.nbytes, copies
        )
        ours = _ours(q, copies, kernel, backward, bench.report["8bit_activations"])
        bf16 = paths = None
        if "bf16" in bench.peers and not bf16_results:
            bf16 = bench.attempt("bf16", what, _bf16, decoded)
        if "bitsandbytes" in bench.peers and encoding.format == "nf4" and not backward:
            layer = layers.quantized_layer(source, encoding.scales == "nested")
            paths = bench.attempt("bitsandbytes", what, _bitsandbytes, layer, copies)

        for m in tokens:
            x = torch.randn(m, decoded.shape[1], dtype=torch.bfloat16, device=bench.device)
            case = f"{what} M={m}"
            row: Result = {"n": n, "k": k, "m": m, **encoding._asdict(), "floor": floor}
            row[OURS] = bench.attempt(OURS, case, _time_ours, timer, ours, x, decoded, kernel)
            if bf16:
                bf16_results[m] = bench.attempt("bf16", case, _time, timer, bf16, x, decoded)
            row["bf16"] = bf16_results.get(m)
            row["bitsandbytes"] = paths and bench.attempt(
                "bitsandbytes", case, _time_best, timer, paths, x, decoded
            )
            yield row | others.get(m, {})
