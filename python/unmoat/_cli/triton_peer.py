"""triton_kernels, the copy that transformers loads, as a peer. It is given our weights."""

import importlib
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

import unmoat as um
from unmoat._cli.experts import ALPHA, LIMIT, TOP_K, Block

_PACKAGE = "gpt_oss_triton_kernels"
_HOW_TO_GET_IT = (
    f"{_PACKAGE} is not on the path; add the folder gpt-oss-triton-kernels/torch-ext of the "
    "repository huggingface/kernels-community to PYTHONPATH"
)
# Its scales can be swizzled only if the widths are padded to multiples of these.
_HIDDEN_MULTIPLE, _INNER_MULTIPLE = 256, 128


def library() -> Any:
    try:
        return importlib.import_module(_PACKAGE)
    except ModuleNotFoundError as error:
        raise ImportError(_HOW_TO_GET_IT if error.name == _PACKAGE else str(error)) from error


def version(device: torch.device) -> str:
    """Raises, with the reason, if it cannot run."""
    if device.type != "cuda":
        raise RuntimeError("it needs a GPU")
    library()
    return f"on Triton {importlib.import_module('triton').__version__}"


def _padded(tensor: Tensor, *sizes: int) -> Tensor:
    """With zeros, until its last dimensions have these sizes."""
    ends = zip(reversed(sizes), reversed(tensor.shape), strict=False)
    return pad(tensor, [side for size, own in ends for side in (0, size - own)])


class TritonBlock:
    """With "plain" scales, as transformers runs it, or "padded" and with them swizzled."""

    def __init__(self, block: Block, layout: str) -> None:
        self._package, self._swizzles = library(), layout == "padded"
        _, hidden, inner = block.down.shape
        if self._swizzles:
            hidden += -hidden % _HIDDEN_MULTIPLE
            inner += -inner % _INNER_MULTIPLE
        self._hidden = hidden
        self._gate_up = self._convert(block.gate_up, block.gate_up_bias, 2 * inner, hidden)
        self._down = self._convert(block.down, block.down_bias, hidden, inner)
        products = self._package.matmul_ogs
        swiglu = products.FnSpecs("swiglu", self._package.swiglu.swiglu_fn, ("alpha", "limit"))
        self._activation = products.FusedActivation(swiglu, (ALPHA, LIMIT), 2)

    def _convert(self, q: um.Quantized, bias: Tensor, n: int, k: int) -> tuple[Any, Tensor, Any]:
        tensors, products = self._package.tensor, self._package.matmul_ogs
        layouts = self._package.tensor_details.layout
        codes = _padded(q.data.flatten(2), n, k // 2).transpose(1, 2)
        layout, options = layouts.make_default_matmul_mxfp4_w_layout(mx_axis=1)
        codes = tensors.convert_layout(
            tensors.wrap_torch_tensor(codes, dtype=tensors.FP4), layout, **options
        )
        scales = tensors.wrap_torch_tensor(_padded(q.scales, n, k // 32).transpose(1, 2))
        if self._swizzles:
            layout, options = layouts.make_default_matmul_mxfp4_w_scale_layout(1, num_warps=8)
            scales = tensors.convert_layout(scales, layout, **options)
        flex = products.FlexCtx(rhs_data=products.InFlexData())
        precision = products.PrecisionConfig(weight_scale=scales, flex_ctx=flex)
        return codes, _padded(bias, n).float(), precision

    def widen(self, x: Tensor) -> Tensor:
        """Not timed, since a model could keep its activations padded."""
        return _padded(x, self._hidden)

    def __call__(self, x: Tensor, logits: Tensor) -> Tensor:
        multiply = self._package.matmul_ogs.matmul_ogs
        routing, gather, scatter = self._package.routing.routing(logits, TOP_K)
        weight, bias, precision = self._gate_up
        first = {"gather_indx": gather, "fused_activation": self._activation}
        z = multiply(x, weight, bias, routing, precision_config=precision, **first)
        weight, bias, precision = self._down
        second = {"scatter_indx": scatter, "gammas": routing.gate_scal}
        y: Tensor = multiply(z, weight, bias, routing, precision_config=precision, **second)
        return y
