"""The layer, as a PyTorch module."""

import copy
import gc
import io
import json
import pickle
import weakref

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import unmoat as um
from support import (
    TOLERANCE,
    decoded,
    each_dtype,
    each_nesting,
    exact_linear,
    make_layer,
    relative_error,
    same_bits,
    stored_bytes,
)
from unmoat import _native
from unmoat.torch import Linear4bit

STATE = "weight.quant_state.bitsandbytes__nf4"
each_storage = pytest.mark.parametrize(
    "storage", [torch.uint8, torch.bfloat16, torch.float32], ids=str
)


def tokens(m, k, device, dtype=torch.bfloat16):
    return torch.randn(m, k, device=device, dtype=dtype)


def packed_state(layer):
    return stored_bytes({k: v for k, v in layer.state_dict().items() if k != "bias"})


@torch.no_grad()
def infer(layer, x):
    return layer(x)


def test_defaults_are_bitsandbytes():
    layer = Linear4bit(64, 8)
    assert isinstance(layer, nn.Linear)
    assert (layer.quant_type, layer.compress_statistics, layer.compute_dtype) == ("fp4", True, None)
    assert (layer.weight.requires_grad, layer.bias.requires_grad) == (False, True)
    assert layer.half().weight.shape == (8, 64)
    assert (layer.to("cpu").weight.shape, layer.weight.dtype) == ((256, 1), torch.uint8)
    assert layer(x=tokens(2, 64, "cpu")).shape == (2, 8)


@each_dtype
@each_nesting
def test_forward_and_backward(device, dtype, nested):
    layer = make_layer(256, 320, device, dtype, compress_statistics=nested)
    x, grad = tokens(5, 256, device, dtype).requires_grad_(), tokens(5, 320, device, dtype)
    y = layer(x)
    y.backward(grad)
    q = layer.quantized()
    assert relative_error(y, exact_linear(x, q, layer.bias)) <= TOLERANCE[dtype]
    assert relative_error(x.grad, grad.cpu().double() @ decoded(q)) <= TOLERANCE[dtype]
    assert relative_error(layer.bias.grad, grad.double().sum(0)) <= TOLERANCE[dtype]
    assert same_bits(infer(layer, x), y)


def test_the_first_call_packs_even_in_inference_mode(device):
    layer = Linear4bit(64, 32, device=device)
    q = um.quantize(layer.weight, "fp4", nested=True)
    x = tokens(2, 64, device, torch.float32).requires_grad_()
    with torch.inference_mode():
        assert same_bits(layer(x), um.linear(x, q, layer.bias))
    layer(x).sum().backward()
    assert relative_error(x.grad[0], decoded(q).sum(0)) <= 1e-5


def test_a_weight_loaded_in_inference_mode_serves_training(device):
    layer, state = Linear4bit(64, 32, device=device), make_layer(64, 32, device).state_dict()
    with torch.inference_mode():
        layer.load_state_dict(state)
    x = tokens(2, 64, device, torch.float32).requires_grad_()
    layer(x).sum().backward()
    assert relative_error(x.grad[0], decoded(layer.quantized()).sum(0)) <= 1e-5


def test_a_dense_weight_may_come_as_bitsandbytes_parameter():
    bnb = pytest.importorskip("bitsandbytes")
    layer, dense = Linear4bit(64, 32, quant_type="nf4"), torch.randn(32, 64)
    layer.weight = bnb.nn.Params4bit(dense, requires_grad=False, quant_type="nf4")
    expected = um.quantize(dense, nested=True)
    assert torch.equal(decoded(layer.to("cpu").quantized()), decoded(expected))


def test_compute_dtype_is_used_and_the_result_is_cast_back(device):
    layer = make_layer(64, 32, device, torch.float32, compute_dtype=torch.bfloat16)
    x = tokens(3, 64, device, torch.float32)
    expected = um.linear(x.bfloat16(), layer.quantized(), layer.bias.bfloat16()).float()
    assert same_bits(layer(x), expected)
    assert layer.bias.dtype == torch.float32


def test_autocast_acts_as_on_a_dense_layer(device):
    layer = make_layer(64, 32, device, torch.float32, compute_dtype=torch.float32)
    x = tokens(3, 64, device, torch.float32).requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        y, without_grad = layer(x), infer(layer, x)
    y.sum().backward()
    assert same_bits(y, um.linear(x.bfloat16(), layer.quantized(), layer.bias.bfloat16()))
    assert same_bits(y, without_grad)
    assert (x.grad.dtype, layer.bias.grad.tolist()) == (torch.float32, [3] * 32)


@each_storage
@each_nesting
def test_casts_and_moves_leave_codes_and_scales_alone(device, storage, nested):
    layer = make_layer(128, 64, "cpu", compress_statistics=nested, quant_storage=storage)
    before = packed_state(layer)
    assert layer.weight.shape == (4096 // storage.itemsize, 1)
    model = nn.Sequential(layer)
    model.half().double().to("cpu", torch.float16).share_memory().type(torch.float32)
    model.to(device, torch.bfloat16)
    assert (layer.bias.dtype, layer.weight.device.type) == (torch.bfloat16, device)
    assert packed_state(layer) == before
    x = tokens(4, 128, device)
    expected = exact_linear(x, layer.quantized(), layer.bias)
    assert relative_error(infer(layer, x), expected) <= TOLERANCE[x.dtype]


def through_torch_save(layer):
    file = io.BytesIO()
    torch.save(layer, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@each_storage
@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer)), through_torch_save],
    ids=["deepcopy", "pickle", "save"],
)
def test_a_duplicate_is_equal_and_independent(device, storage, duplicate):
    layer, x = make_layer(128, 64, device, quant_storage=storage), tokens(2, 128, device)
    expected, state = infer(layer, x), packed_state(layer)
    twin = duplicate(layer)
    layer.weight.zero_()
    assert same_bits(infer(twin, x), expected)
    assert packed_state(twin) == state


def test_replaced_tensors_are_noticed_and_the_old_ones_freed(device):
    layer, other = (
        make_layer(128, 64, device, bias=False, compress_statistics=False) for _ in "ab"
    )
    x = tokens(2, 128, device)
    layer(x)
    old = weakref.ref(layer.scales)
    layer.weight.data, layer.scales = other.weight.data, other.scales
    gc.collect()
    assert old() is None
    assert same_bits(layer(x), other(x))

    layer.scales = other.scales[:-1]  # the same address
    with pytest.raises(ValueError, match="scales has 127 elements"):
        layer(x)

    dense = torch.randn(64, 128, device=device)
    layer.weight = nn.Parameter(dense, requires_grad=False)
    assert same_bits(layer(x), um.linear(x, um.quantize(dense)))


@pytest.mark.parametrize("part", ["scales", "nested_scales", "nested_offset", "nested_map"])
def test_each_replaced_scale_is_noticed(device, part):
    layer, x = make_layer(128, 64, device, bias=False), tokens(2, 128, device)
    layer.nested_map = torch.linspace(-1, 1, 256, device=device)
    before = layer(x)
    setattr(layer, part, getattr(layer, part) // 2)
    assert same_bits(layer(x), um.linear(x, layer.quantized()))
    assert not same_bits(layer(x), before)


def test_a_changed_encoding_is_noticed(device):
    layer, x = make_layer(128, 64, device, bias=False), tokens(2, 128, device)
    layer(x)
    layer.quant_type = "fp4"
    assert same_bits(layer(x), um.linear(x, layer.quantized()))
    layer.blocksize = 128
    with pytest.raises(ValueError, match="scales has 128 elements"):
        layer(x)


def test_parameters_may_become_attributes(device):
    layer, x = make_layer(128, 64, device), tokens(2, 128, device)
    expected = layer(x)
    replica = layer._replicate_for_data_parallel()
    replica.weight, replica.bias = layer.weight.data, layer.bias.data
    nn.utils.parametrize.register_parametrization(layer, "bias", nn.Identity())
    assert same_bits(replica(x), expected)
    assert same_bits(layer(x), expected)


def test_a_call_that_asks_for_workspace_is_repeated_with_it(monkeypatch):
    layer, x = make_layer(128, 64, "cpu"), tokens(2, 128, "cpu")
    expected, linear, offers = infer(layer, x), _native.linear, []

    def as_on_a_gpu(*arguments):
        *_, address, size = arguments
        offers.append((address != 0, size))
        return 256 if size < 256 else linear(*arguments)

    monkeypatch.setattr(_native, "linear", as_on_a_gpu)
    assert same_bits(infer(layer, x), expected)
    assert same_bits(um.linear(x, layer.quantized(), layer.bias.detach()), expected)
    assert offers == [(False, 0), (True, 256)] * 2


def test_packing_keeps_no_dense_copy(device):
    layer = Linear4bit(256, 256, bias=False, device=device)
    dense = weakref.ref(layer.weight)
    layer.to(device)(tokens(1, 256, device))
    assert dense() is None
    held = [*layer.parameters(), *layer.buffers()]
    assert sum(t.untyped_storage().nbytes() for t in held) == 32768 + 1024 + 4 * 4 + 4


@each_storage
@each_nesting
@pytest.mark.parametrize("target", ["dense", "packed", "meta", "emptied"])
def test_a_state_dict_loads_into_any_layer(device, storage, nested, target):
    layer = make_layer(128, 64, device, compress_statistics=nested, quant_storage=storage)
    fresh = {
        "dense": lambda: Linear4bit(128, 64, device=device).bfloat16(),
        "packed": lambda: make_layer(128, 64, device),
        "meta": lambda: Linear4bit(128, 64, device="meta"),
        "emptied": lambda: make_layer(128, 64, device).to("meta").to_empty(device=device),
    }[target]()
    nn.Sequential(fresh).load_state_dict(nn.Sequential(layer).state_dict())
    x = tokens(2, 128, device)
    assert stored_bytes(fresh.state_dict()) == stored_bytes(layer.state_dict())
    assert same_bits(infer(fresh, x), infer(layer, x))
    assert (fresh.weight.data_ptr() == layer.weight.data_ptr()) == (target == "meta")


def test_loading_keeps_the_addresses_that_a_graph_may_hold(device):
    layer, other = make_layer(128, 64, device), make_layer(128, 64, device)
    addresses = [t.data_ptr() for t in (*layer.parameters(), *layer.buffers())]
    layer.load_state_dict(other.state_dict())
    assert [t.data_ptr() for t in (*layer.parameters(), *layer.buffers())] == addresses
    assert packed_state(layer) == packed_state(other)


@pytest.mark.parametrize("packed_first", [False, True])
def test_a_dense_state_dict_is_quantised(device, packed_first):
    dense, layer = nn.Linear(128, 64), Linear4bit(128, 64, quant_type="nf4")
    (layer.to(device) if packed_first else layer).load_state_dict(dense.state_dict())
    expected = um.quantize(dense.weight, nested=True)
    assert torch.equal(decoded(layer.to(device).quantized()), decoded(expected))
    assert torch.equal(layer.bias.cpu(), dense.bias)


def test_a_stored_block_size_and_nested_map_are_kept(device):
    q = um.quantize(torch.randn(64, 256, device=device), block=128, nested=True)
    state = make_layer(256, 64, device, bias=False).state_dict()
    restate(state, blocksize=128, nested_offset=q.nested_offset.item())
    state |= {"weight": q.data[:, None], "weight.absmax": q.scales}
    state["weight.nested_absmax"] = q.nested_scales / 2
    state["weight.nested_quant_map"] *= 2
    layer = Linear4bit(256, 64, bias=False, device=device)
    layer.load_state_dict(state)
    assert torch.equal(decoded(layer.quantized()), decoded(q))
    assert stored_bytes(layer.state_dict()) == stored_bytes(state)


def restate(state, **changes):
    text = json.dumps(json.loads(bytes(state[STATE].tolist())) | changes)
    state[STATE] = torch.tensor(list(text.encode()), dtype=torch.uint8)


def change(key, how):
    return lambda state: state.update({key: how(state[key])})


DAMAGE = {
    "weight.absmax is missing": lambda state: state.pop("weight.absmax"),
    "weight.nested_absmax is missing": lambda state: state.pop("weight.nested_absmax"),
    "must be one weight.quant_state": lambda state: state.pop(STATE),
    "scales has 127 elements": change("weight.absmax", lambda t: t[1:]),
    "data has 4095 elements": change("weight", lambda t: t[1:]),
    "not the table of nf4": change("weight.quant_map", lambda t: t.flip(0)),
    "not a JSON object": change(STATE, lambda t: t[:-1]),
    "stored shape is .128, 64": lambda state: restate(state, shape=[128, 64]),
    "block=7": lambda state: restate(state, blocksize=7),
    "nested_blocksize is 128": lambda state: restate(state, nested_blocksize=128),
    "codes with weight.absmax": lambda state: [state.pop(k) for k in list(state) if "." in k],
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_state_dict_is_refused_and_nothing_changes(cause):
    layer, state = make_layer(128, 64, "cpu"), make_layer(128, 64, "cpu").state_dict()
    before = stored_bytes(layer.state_dict())
    DAMAGE[cause](state)
    with pytest.raises(RuntimeError, match=cause):
        layer.load_state_dict(state, strict=False)
    assert stored_bytes(layer.state_dict()) == before


def test_missing_and_unexpected_keys_are_reported():
    result = make_layer(64, 8, "cpu").load_state_dict({"stray": torch.ones(1)}, strict=False)
    assert (result.missing_keys, result.unexpected_keys) == (["weight", "bias"], ["stray"])


def test_the_meta_device_gives_shapes_and_never_values():
    for layer in (Linear4bit(64, 8, device="meta"), make_layer(64, 8, "cpu").to("meta")):
        assert layer(torch.empty(2, 3, 64, device="meta")).shape == (2, 3, 8)
        assert "weight" in layer.state_dict()
        with pytest.raises(ValueError, match="meta"):
            layer(torch.ones(2, 64))
        with pytest.raises(ValueError, match="meta"):
            infer(layer, torch.ones(2, 64))


def test_a_failed_packing_keeps_the_weight():
    layer = Linear4bit(3, 3, quant_storage=torch.float32)
    dense = layer.weight.clone()
    with pytest.raises(ValueError, match="5 bytes"):
        layer.to("cpu")
    assert torch.equal(layer.weight, dense)


def test_bad_arguments():
    with pytest.raises(ValueError, match="'int4'"):
        Linear4bit(64, 8, quant_type="int4")
    with pytest.raises(ValueError, match="quant_storage"):
        Linear4bit(64, 8, quant_storage=torch.int64)
    with pytest.raises(TypeError, match="compute_dtype"):
        Linear4bit(64, 8, compute_dtype=torch.float64)
    with pytest.raises(TypeError, match="x is a list"):
        Linear4bit(64, 8)([1.0] * 64)
    for compute_dtype in (None, torch.float32):
        with pytest.raises(TypeError, match="int64"):
            make_layer(64, 8, "cpu", compute_dtype=compute_dtype)(torch.ones(64, dtype=torch.int64))


def test_tracers_see_the_product(device):
    layer = make_layer(64, 8, device).requires_grad_(False)
    traced = make_fx(layer)(tokens(2, 64, device))
    x = tokens(2, 64, device)
    assert same_bits(traced(x), layer(x))
    assert same_bits(torch.export.export(layer, (x * 2,)).module()(x), layer(x))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap(device):
    layer, x = make_layer(64, 8, device, torch.float32), tokens(3, 64, device, torch.float32)
    assert relative_error(infer(torch.vmap(layer), x), layer(x)) <= 1e-5


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
@pytest.mark.parametrize("jacobian", [torch.func.jacfwd, torch.func.jacrev])
def test_function_transforms_differentiate(device, jacobian):
    layer, x = make_layer(64, 8, device, torch.float32), tokens(1, 64, device, torch.float32)[0]
    q = layer.quantized()
    assert relative_error(jacobian(layer)(x), decoded(q)) <= 1e-5
    by_bias = jacobian(lambda bias: um.linear(x, q, bias))(layer.bias.detach())
    assert torch.equal(by_bias.cpu(), torch.eye(8))


@torch.no_grad()
def test_forward_mode_keeps_the_tangent(device):
    layer, x, tangent = make_layer(64, 8, device), tokens(2, 64, device), tokens(2, 64, device)
    with forward_ad.dual_level():
        y = forward_ad.unpack_dual(layer(forward_ad.make_dual(x, tangent)))
    assert same_bits(y.primal, layer(x))
    assert same_bits(y.tangent, um.linear(tangent, layer.quantized()))


@each_storage
def test_compiled_inference_with_changing_sizes(device, storage):
    torch.compiler.reset()
    layer = make_layer(128, 64, device, quant_storage=storage)
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    for m in (2, 9):
        x = tokens(m, 128, device)
        assert same_bits(infer(compiled, x), infer(layer, x))


@pytest.mark.cuda
def test_cuda_a_call_with_few_tokens_allocates_no_decoded_weight():
    layer, x = make_layer(4096, 4096, "cuda"), tokens(4, 4096, "cuda")
    infer(layer, x)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    infer(layer, x)
    assert torch.cuda.max_memory_allocated() - before < layer.weight.nbytes / 4
