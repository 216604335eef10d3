"""Humming's grouped products, as a peer of `unmoat bench moe`.

It has no routing, so only its two products are timed: the rest is done beforehand, in PyTorch.
"""

import importlib
from typing import Any

import torch
from torch import Tensor

import unmoat as um
from unmoat._cli.experts import TOP_K, Block, activate

_GROUPED = "grouped_contiguous"


def make_layer(q: um.Quantized, bias: Tensor | None = None) -> Any:
    """For MXFP4 weights of one layer, or of a stack of experts."""
    *experts, n, k = q.shape
    stack = (
        {"num_experts": experts[0], "pad_n_to_multiple": 128, "pad_k_to_multiple": 128}
        if experts
        else {}
    )
    layer = (
        importlib.import_module("humming.layer")
        .HummingLayer(
            n,
            k,
            {"quant_method": "mxfp4"},
            has_bias=bias is not None,
            torch_dtype=torch.bfloat16,
            **stack,
        )
        .cuda()
    )
    tensors = {"weight": q.data.view(*experts, n, -1), "weight_scale": q.scales}
    layer.load_from_tensors(tensors if bias is None else {**tensors, "bias": bias})
    layer.transform()
    return layer


def make_layers(block: Block) -> list[Any]:
    return [make_layer(block.gate_up, block.gate_up_bias), make_layer(block.down, block.down_bias)]


def _tuning(layer: Any, pairs: int) -> Any:
    """Left to itself it would compile a kernel for every size."""
    choose = importlib.import_module("humming.tune").get_heuristics_config
    return choose(layer.humming_config, pairs, gemm_type=_GROUPED)


class SortedPairs:
    """The inputs of both products, and the block's output by way of them."""

    def __init__(self, layers: list[Any], x: Tensor, logits: Tensor) -> None:
        ids, gammas = um.route(logits, TOP_K)
        order = ids.flatten().argsort()
        loads = ids.flatten().bincount(minlength=logits.shape[1])
        self._starts = torch.nn.functional.pad(loads.cumsum(0), (1, 0))
        self._tunings = [_tuning(layer, len(order)) for layer in layers]
        self._inputs = [x[order // TOP_K]]
        self._inputs.append(activate(self._multiply(layers, 0).float()).to(x.dtype))
        shares = self._multiply(layers, 1)[order.argsort()].unflatten(0, (-1, TOP_K))
        self.output = (shares.float() * gammas[..., None]).sum(1)

    def _multiply(self, layers: list[Any], index: int) -> Tensor:
        configs = {"compute_config": {"gemm_type": _GROUPED}, "tuning_config": self._tunings[index]}
        y: Tensor = layers[index](self._inputs[index], expert_layout=self._starts, **configs)
        return y

    def multiply(self, layers: list[Any]) -> None:
        for index in range(len(layers)):
            self._multiply(layers, index)
