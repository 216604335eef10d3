"""Times one block of experts, routing included, beside the floor and the peers."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import unmoat as um
from unmoat._cli import experts, humming_peer, layers
from unmoat._cli.benchmark import OURS, TRITON, Benchmark, Result
from unmoat._cli.experts import TOP_K, Block
from unmoat._cli.timing import Timer, copies_beyond_cache, time_read
from unmoat._cli.triton_peer import TritonBlock
from unmoat._experts import describe_gating
from unmoat.torch._expert_operators import _moe_backward

_CHECKED_TOKENS = {"cuda": 32, "cpu": 3}  # each expert that they use is decoded
_READ_BOUND_PAIRS = 16  # to an expert; below this, computing cannot be the floor


@dataclasses.dataclass
class _Case:
    x: Tensor
    logits: Tensor
    grad_y: Tensor
    rows: Tensor  # the tokens that are checked
    copies: int


class BlockTimer:
    """Keeps the blocks that calls rotate through, and makes each when it is first needed."""

    def __init__(self, bench: Benchmark, timer: Timer, shape: str, kernel: str | None) -> None:
        self._bench, self._timer, self._shape, self._kernel = bench, timer, shape, kernel
        self._blocks = [experts.random_block(shape, bench.device)]
        self._twins: dict[str, list[TritonBlock]] = {}
        self._humming: list[list[Any]] = []

    def _rotation(self, copies: int) -> list[Block]:
        while len(self._blocks) < copies:
            self._blocks.append(experts.random_block(self._shape, self._bench.device))
        return self._blocks[:copies]

    def _floor(self, pairs: int, used: int, copies: int) -> Result:
        """Reading the experts in use; or on a GPU, if it is slower, the same sums in dense bf16."""
        device, (_, width) = self._bench.device, experts.SHAPES[self._shape]
        size = used * self._blocks[0].expert_bytes
        floors = [{**time_read(self._timer, device, size, copies), "bound": "read"}]
        if device.type == "cuda" and pairs >= _READ_BOUND_PAIRS * used:
            x = torch.randn(pairs, width, dtype=torch.bfloat16, device=device)
            weight = layers.random_weight((3 * width, width), device)
            floors.append({**self._timer.measure(lambda _: x @ weight.T, 1), "bound": "compute"})
        return max(floors, key=lambda floor: floor["us"])

    def _time(
        self, call: Callable[[int], Tensor], case: _Case, expected: Tensor, tolerance: float
    ) -> Result:
        error = layers.check_close(call(0)[case.rows, : expected.shape[1]], expected, tolerance)
        return {**self._timer.measure(call, case.copies), "error": error}

    def _time_ours(self, case: _Case, expected: Tensor, backward: bool) -> Result | None:
        blocks = self._rotation(case.copies)
        routing = um.route(case.logits, TOP_K)
        gating = describe_gating("clamped_swiglu", None, None)

        def output(index: int) -> Tensor:
            ids, gammas = um.route(case.logits, TOP_K)
            y: Tensor = um.moe(case.x, ids, gammas, *blocks[index], kernel=self._kernel)
            return y

        def gradient(index: int) -> Tensor:
            gate_up, down, *biases = blocks[index]
            layer = (*biases, *gate_up._stored(), *down._stored(), *gating)
            grad_x: Tensor = _moe_backward(case.grad_y, True, case.x, *routing, *layer)[0]
            return grad_x

        try:
            result = self._time(gradient if backward else output, case, expected, layers.TOLERANCE)
        except um.UnsupportedError:
            if self._kernel is None:
                raise
            return None  # a forced kernel need not take every shape
        return {**result, "kernel": um.last_kernel()}

    def _time_peer(self, case: _Case, expected: Tensor, layout: str) -> Result:
        twins = self._twins.setdefault(layout, [])
        twins += [TritonBlock(block, layout) for block in self._rotation(case.copies)[len(twins) :]]
        x = twins[0].widen(case.x)
        return self._time(lambda i: twins[i](x, case.logits), case, expected, layers.PEER_TOLERANCE)

    def _time_humming(self, case: _Case, expected: Tensor) -> Result:
        twins = self._humming
        twins += map(humming_peer.make_layers, self._rotation(case.copies)[len(twins) :])
        pairs = humming_peer.SortedPairs(twins[0], case.x, case.logits)
        error = layers.check_close(pairs.output[case.rows], expected, layers.PEER_TOLERANCE)
        return {
            **self._timer.measure(lambda i: pairs.multiply(twins[i]), case.copies),
            "error": error,
        }

    def _time_best_peer(
        self, what: str, case: _Case, expected: Tensor, layouts: list[str]
    ) -> Result | None:
        results = {}
        for layout in layouts if TRITON in self._bench.peers else ():
            timing = (self._time_peer, case, expected, layout)
            if result := self._bench.attempt(TRITON, f"{what} {layout}", *timing):
                results[layout] = result
        if not results:
            return None
        best = min(results, key=lambda layout: results[layout]["us"])
        return {**results[best], "layout": best, "layouts": results}

    def measure(self, tokens: int, routing: str, direction: str, layouts: list[str]) -> Result:
        bench, block, (count, width) = self._bench, self._blocks[0], experts.SHAPES[self._shape]
        logits = experts.random_logits(tokens, count, routing)
        loads = logits.topk(TOP_K).indices.flatten().bincount()
        used = int(loads.count_nonzero())
        x, grad_y = torch.randn(2, tokens, width, dtype=torch.bfloat16, device=bench.device)
        rows = layers.spaced_rows(x, _CHECKED_TOKENS[bench.device.type])
        copies = copies_beyond_cache(bench.device, used * block.expert_bytes)
        case = _Case(x, logits.to(bench.device), grad_y, rows, copies)
        if backward := direction == "backward":
            expected = experts.expected_gradient(block, x[rows], case.logits[rows], grad_y[rows])
        else:
            expected = experts.expected_output(block, x[rows], case.logits[rows])

        what = f"{self._shape} {routing} {direction} M={tokens}"
        return {
            "shape": self._shape,
            "routing": routing,
            "direction": direction,
            "m": tokens,
            "experts_used": used,
            "busiest": int(loads.max()),
            OURS: bench.attempt(OURS, what, self._time_ours, case, expected, backward),
            "floor": bench.attempt(
                OURS, f"{what} floor", self._floor, tokens * TOP_K, used, copies
            ),
            TRITON: None if backward else self._time_best_peer(what, case, expected, layouts),
            "humming": bench.attempt("humming", what, self._time_humming, case, expected)
            if "humming" in bench.peers and not backward
            else None,
        }
