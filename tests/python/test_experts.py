"""route, grouped_linear and moe."""

import numpy as np
import pytest
import torch

import unmoat as um
from array_kinds import each_kind, on_host, to_torch
from expert_support import (
    MOE_TOLERANCE,
    exact_grouped,
    exact_moe,
    exact_route,
    random_layer,
    random_tokens,
)
from support import TOLERANCE, each_dtype, golden, on_each_kernel, relative_error, same_bits


# The stored results have their own rounding, so ours may differ by both errors.
@pytest.mark.parametrize(
    ("name", "dtype", "bound"), [("f32", torch.float32, 1e-5), ("bf16", torch.bfloat16, 1.5e-2)]
)
def test_every_kernel_gives_the_block_of_transformers(device, name, dtype, bound):
    tensors = {key: value.to(device) for key, value in golden("gpt_oss_moe").items()}
    check = {key: tensors[f"check.{name}.{key}"] for key in ("logits", "experts", "gammas", "y")}
    routings = on_each_kernel("route", device, lambda k: um.route(check["logits"], 4, kernel=k))
    for kernel, (experts, gammas) in routings.items():
        assert same_bits(experts, check["experts"]), kernel
        assert relative_error(gammas, check["gammas"]) <= bound, kernel

    weights, biases = [], []
    for prefix in ("experts.gate_up_proj", "experts.down_proj"):
        scales = tensors[f"{prefix}_scales"]
        shape = (*scales.shape[:2], scales.shape[2] * 32)
        weights.append(um.Quantized(tensors[f"{prefix}_blocks"], scales, shape, "mxfp4"))
        biases.append(tensors[f"{prefix}_bias"].to(dtype))
    swizzled = [
        um.Quantized(w.data, um.swizzle_scales(w.scales, "cdna4"), w.shape, "mxfp4")
        for w in weights
    ]
    for pair in (weights, swizzled):
        inputs = (tensors["check.x"].to(dtype), experts, gammas, *pair, *biases)
        results = on_each_kernel("moe", device, lambda k, i=inputs: um.moe(*i, kernel=k))
        for kernel, y in results.items():
            assert relative_error(y, check["y"]) <= bound, kernel


def assert_same_function(ours, exact, leaves, bound):
    """In value and in the gradient of each leaf."""
    for leaf in leaves:
        leaf.requires_grad_()
    y, expected = ours(), exact()
    assert relative_error(y, expected) <= bound
    grad = torch.randn_like(y)
    grads = torch.autograd.grad(y, leaves, grad)
    wanted = torch.autograd.grad(expected, leaves, grad.cpu().double())
    for index, pair in enumerate(zip(grads, wanted, strict=True)):
        assert relative_error(*pair) <= bound, index


@each_dtype
def test_route_and_its_gradient(device, dtype):
    logits = torch.randn(2, 9, 40, device=device, dtype=dtype)
    assert torch.equal(um.route(logits, top_k=4)[0].cpu(), exact_route(logits, 4)[0])
    functions = [lambda route=route: route(logits, 4)[1] for route in (um.route, exact_route)]
    assert_same_function(*functions, [logits], 2 * TOLERANCE[dtype])


@each_dtype
@pytest.mark.parametrize("format", ["mxfp4", "nf4", "nvfp4", "mxfp8"])
@pytest.mark.parametrize("shared", [True, False], ids=["shared_rows", "own_rows"])
def test_grouped_linear_and_its_gradients(device, dtype, format, shared):
    q, _, bias, _ = random_layer(device, dtype, format)
    experts = torch.randint(-1, 6, (3, 7, 2), device=device)  # -1 and 5 are "no expert"
    x = torch.randn((3, 7, 64) if shared else (3, 7, 2, 64), device=device, dtype=dtype)
    functions = [lambda f=f: f(x, experts, q, bias) for f in (um.grouped_linear, exact_grouped)]
    assert_same_function(*functions, [x, bias], TOLERANCE[dtype])


@pytest.mark.parametrize("format", ["mxfp4", "nf4"])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (torch.float32, {}),
        (torch.float32, {"alpha": 0.5, "limit": 2}),
        # A rounded h can cross the clamp, where the gradient jumps.
        (torch.bfloat16, {"limit": float("inf")}),
        (torch.float16, {"activation": "gated_silu"}),
    ],
    ids=str,
)
def test_moe_and_its_gradients(device, dtype, format, options):
    layer, (x, experts, gammas) = random_layer(device, dtype, format), random_tokens(device, dtype)
    experts[0, 0], experts[1, 1] = -1, 5
    functions = [lambda f=f: f(x, experts, gammas, *layer, **options) for f in (um.moe, exact_moe)]
    assert_same_function(*functions, [x, gammas, *layer[2:]], MOE_TOLERANCE[dtype])


def test_gammas_and_biases_are_optional_and_any_input_may_be_the_only_leaf(device):
    for leaf in (0, 2, 5, 6):
        arguments = [*random_tokens(device), *random_layer(device)]
        for optional in {2, 5, 6} - {leaf}:
            arguments[optional] = None
        functions = [lambda f=f, a=arguments: f(*a) for f in (um.moe, exact_moe)]
        assert_same_function(*functions, [arguments[leaf]], MOE_TOLERANCE[torch.float32])


def test_no_tokens(device):
    layer, (x, experts, gammas) = random_layer(device), random_tokens(device, tokens=0)
    y = um.moe(x.requires_grad_(), experts, gammas, *layer[:3], layer[3].requires_grad_())
    y.sum().backward()
    assert (y.shape, x.grad.shape, layer[3].grad.abs().max()) == ((0, 64), (0, 64), 0)
    assert um.grouped_linear(x, experts, layer[0]).shape == (0, 2, 192)


def block(x, router, layer):
    experts, gammas = um.route(um.linear(x, router), top_k=2)
    h = um.grouped_linear(x, experts, layer[0], layer[2])
    return um.moe(x, experts, gammas, *layer), h


@each_kind
def test_each_kind_of_array_matches_pytorch(place, convert):
    rng = np.random.default_rng(0)
    shapes = ((2, 3, 64), (5, 64), (5, 128, 64), (5, 64, 64), (5, 128), (5, 64))
    hosts = [rng.standard_normal(shape).astype("bfloat16") for shape in shapes]

    def compute(x, *parameters):
        router, *weights = (um.quantize(w, "mxfp4") for w in parameters[:3])
        return block(x, router, (*weights, *parameters[3:]))

    arrays = [convert(host, place) for host in hosts]
    expected = compute(*(to_torch(host, place) for host in hosts))
    for result, wanted in zip(compute(*arrays), expected, strict=True):
        assert (type(result), result.shape) == (type(arrays[0]), wanted.shape)
        assert same_bits(to_torch(on_host(result), "cpu"), wanted)


def random_block(device, dtype=torch.float32):
    router = um.quantize(torch.randn(5, 64, device=device) / 8, "mxfp4")
    return torch.randn(9, 64, device=device, dtype=dtype), router, random_layer(device, dtype)


def total(*arguments, block=block):
    y, h = block(*arguments)
    return y.square().sum() + h.square().sum()


def test_compiles_whole_with_backward(device):
    torch.compiler.reset()
    x, router, layer = random_block(device)
    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    for tokens in (9, 4, 1):
        leaves = [t.requires_grad_() for t in (x[:tokens].clone(), *layer[2:])]
        losses = [total(leaves[0], router, layer, block=f) for f in (compiled, block)]
        assert same_bits(*losses)
        for pair in zip(*(torch.autograd.grad(loss, leaves) for loss in losses), strict=True):
            assert relative_error(*pair) <= TOLERANCE[torch.float32]


def test_tracing_never_reads_the_table_of_modules():
    """PyTorch 2.11 copies it, and fails at random when that sets off an import."""
    x, router, layer = random_block("cpu")
    rows, read = um.int8.quantize(torch.randn(8, x.shape[-1])), []

    def note(guards):
        read.extend(guard.name for guard in guards)
        return [True] * len(guards)

    def products(x):
        return block(x, router, layer), um.int8.linear(x, rows)

    torch.compiler.reset()
    torch.compile(
        products,
        fullgraph=True,
        backend=lambda graph, *_, **__: graph,
        options={"guard_filter_fn": note},
    )(x)
    assert any("x" in name for name in read)
    assert [name for name in read if ".modules" in name] == []


def test_func_grad_agrees_and_other_derivatives_are_refused(device):
    x, router, layer = random_block(device)
    ours = torch.func.grad(total)(x, router, layer)
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(lambda x: block(x, router, layer), (x,), (x,))
    (grad,) = torch.autograd.grad(total(x.requires_grad_(), router, layer), x, create_graph=True)
    assert relative_error(ours, grad) <= TOLERANCE[torch.float32]
    with pytest.raises(NotImplementedError, match="no derivative of its own"):
        grad.sum().backward()


@pytest.mark.parametrize("training", [False, True])
def test_under_autocast_biases_take_the_dtype_of_x(device, training):
    x, router, (gate_up, down, *biases) = random_block(device, torch.bfloat16)
    wide = [bias.float().requires_grad_(training) for bias in biases]
    with torch.autocast(device, torch.bfloat16):
        results = block(x, router, (gate_up, down, *wide))
    assert all(map(same_bits, results, block(x, router, (gate_up, down, *biases))))
    if training:
        results[0].sum().backward()
        assert all(bias.grad.abs().max() > 0 for bias in wide)


def test_an_eager_call_skips_the_dispatcher(device):
    arguments = random_block(device)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        block(*arguments)
    assert {event.name for event in profile.events() if "::" in event.name} == {"aten::empty"}


@pytest.mark.cuda
@pytest.mark.parametrize("tokens", [1, 300])
def test_a_cuda_graph_captures_forward_and_backward(tokens):
    _, router, layer = random_block("cuda", torch.bfloat16)
    source = torch.randn(tokens, 64, device="cuda", dtype=torch.bfloat16)

    def work():
        x = source.detach().requires_grad_()
        return *block(source, router, layer), *torch.autograd.grad(total(x, router, layer), x)

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    with torch.cuda.graph(graph, stream=stream):  # fails on any synchronisation
        captured = work()
    source.normal_()
    graph.replay()
    assert all(map(same_bits, captured, work()))
