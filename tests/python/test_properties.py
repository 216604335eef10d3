"""Each family, on seeded shapes, strides and dtypes: any view gives the bits of its dense copy, and
those are the definition's answer."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.sparse
import torch

import unmoat as um
import unmoat.torch
from ranks import on_threads
from support import TOLERANCE, decoded, same_bits

CASES = 25
FORMATS = {"nf4": 1, "fp4": 1, "mxfp4": 32, "nvfp4": 16, "mxfp8": 32, "mxfp8_e5m2": 32}
WIDE = [torch.float32, torch.float64, torch.complex64, torch.complex128]


class Case(random.Random):
    def __init__(self, seed, device):
        super().__init__(seed)
        torch.manual_seed(seed)
        self.device, self.dtype = device, self.choice(list(TOLERANCE))

    def size(self, most):
        """Often small, or beside a power of two."""
        return min(
            self.choice(
                [
                    self.randint(1, 4),
                    2 ** self.randint(1, 8) + self.randint(-1, 1),
                    self.randint(1, most),
                ]
            ),
            most,
        )

    def leading(self):
        return [self.size(9) * (self.random() > 0.05) for _ in range(self.randint(0, 3))]

    def values(self, *shape, dtype=None):
        return torch.randn(shape, dtype=dtype or torch.float32).to(self.device, dtype or self.dtype)

    def view(self, dense):
        """The same values, with their dimensions in any order, gaps, and an offset."""
        order = self.sample(range(dense.ndim), dense.ndim)
        strides, stride = [0] * dense.ndim, self.randint(1, 2)
        for axis in order:
            strides[axis], stride = stride, stride * (dense.shape[axis] + self.randint(0, 1) or 1)
        offset = self.randint(0, 3)
        return (
            dense.new_empty(stride + offset).as_strided(dense.shape, strides, offset).copy_(dense)
        )

    def weight(self, *leading):
        format = self.choice(list(FORMATS))
        k = -(-self.size(300) // FORMATS[format]) * FORMATS[format]
        own = (
            {"block": 2 ** self.randint(5, 9), "nested": self.random() < 0.5}
            if FORMATS[format] == 1
            else {}
        )
        return self.values(*leading, k), {"format": format, **own}

    def both_ways(self, function, *tensors):
        result = function(*tensors)
        assert same_bits(function(*map(self.view, tensors)), result)
        return result.cpu()


@pytest.fixture(params=range(CASES))
def case(request, device):
    return Case(request.param, device)


def assert_product(found, x, w, tolerance):
    """Each element is within the bound that the manual gives."""
    x, w = x.cpu().double(), w.double()
    expected, bound = (
        torch.einsum("...k,...nk->...n", a, b) for a, b in ((x, w), (x.abs(), w.abs()))
    )
    assert found.shape == expected.shape
    assert ((found.double() - expected).abs() <= 2 * tolerance * bound + 2**-24).all()


def test_quant(case):
    w, options = case.weight(*case.leading())
    found = case.both_ways(lambda w: um.dequantize(um.quantize(w, **options)), w)
    assert same_bits(found, um.dequantize(um.quantize(w.cpu(), **options, kernel="reference")))
    assert (found.float() - w.cpu()).norm() <= 0.25 * w.float().norm().cpu()


def test_linear(case):
    w, options = case.weight(case.size(200))
    q, x = um.quantize(w, **options), case.values(*case.leading(), w.shape[1])
    assert_product(
        case.both_ways(lambda x: um.linear(x, q), x), x, decoded(q), TOLERANCE[case.dtype]
    )


def test_moe(case):
    count, leading = case.size(7), case.leading()[:2]
    w, options = case.weight(count, case.size(40))
    q, x = um.quantize(w, **options), case.values(*leading, w.shape[2])
    logits, top_k = case.values(*leading, count, dtype=torch.float32), case.randint(1, count)
    experts = case.both_ways(lambda logits: um.route(logits, top_k)[0], logits)
    assert torch.equal(experts, logits.cpu().topk(top_k).indices)
    found = case.both_ways(lambda x, ids: um.grouped_linear(x, ids, q), x, experts.to(case.device))
    assert_product(found, x.unsqueeze(-2), decoded(q)[experts], TOLERANCE[case.dtype])


def test_int8(case):
    k = case.size(300)
    a, b = (
        torch.randint(-127, 128, (*rows, k), dtype=torch.int8)
        for rows in (case.leading(), [case.size(99)])
    )
    found = case.both_ways(um.int8.matmul, a.to(case.device), b.to(case.device))
    assert torch.equal(found.long(), a.long() @ b.long().T)


def test_optim(case):
    def step(kind, start, gradient):
        parameter = torch.nn.Parameter(start.clone())
        parameter.grad, optimizer = gradient, kind([parameter], lr=0.1, weight_decay=0)
        optimizer.step()
        optimizer.step()
        return parameter.detach()

    start, gradient = case.values(2, *case.leading(), case.size(300), dtype=torch.float32)
    found = case.both_ways(
        lambda *given: step(unmoat.torch.optim.AdamW32bit, *given), start, gradient
    )
    torch.testing.assert_close(
        found, step(torch.optim.AdamW, start, gradient).cpu(), atol=1e-5, rtol=1e-5
    )


def test_sparse(case):
    rows, columns, dtype = case.size(300), case.size(300), case.choice(WIDE)
    dense = case.values(rows, columns, dtype=dtype).cpu() * (
        torch.rand(rows, columns) < case.random() ** 3
    )
    format = case.choice(["csr", "csc", "coo"])
    a = getattr(um.sparse, f"{format}_array")(scipy.sparse.coo_array(dense.numpy()))
    parts = (a.data, (a.row, a.col)) if format == "coo" else (a.data, a.indices, a.indptr)
    parts = torch.utils._pytree.tree_map(lambda part: torch.tensor(part, device=case.device), parts)
    a, x = type(a)(parts, shape=a.shape), case.values(columns, *case.leading()[:1], dtype=dtype)
    found = a @ x
    assert torch.equal(a @ case.view(x), found)
    torch.testing.assert_close(found.cpu(), dense @ x.cpu(), atol=1e-4, rtol=1e-5)


def test_random(case):
    options = {"algorithm": case.choice(["4x32", "2x32", "4x64", "2x64"])}
    seed, position = case.getrandbits(32), case.getrandbits(case.randint(1, 62))
    out = case.values(
        *case.leading(), case.size(300), dtype=case.choice([*TOLERANCE, torch.float64])
    )

    def fill(out, **more):
        generator = um.random.Generator(seed, **options, **more)
        generator.position = position
        return generator.random(out=out)

    assert same_bits(case.both_ways(fill, out), fill(out.cpu().clone(), kernel="reference"))


def test_dense(case):
    x = case.values(case.size(70), 1 + case.size(300), dtype=case.choice(WIDE))
    found = um.cov(x)
    assert torch.equal(um.cov(case.view(x)), found)
    expected = torch.cov(x.cpu().to(torch.complex128))
    torch.testing.assert_close(found.cpu().to(expected.dtype), expected, atol=2e-6, rtol=2e-6)


@pytest.mark.parametrize("seed", range(8))
def test_comm(seed):
    case = Case(seed, "cpu")
    ranks, dtype = case.randint(1, 5), case.choice([*TOLERANCE, *WIDE, torch.int8, torch.int64])
    inputs = torch.randint(-9, 9, (ranks, *case.leading(), case.size(3000))).to(dtype)

    def program(comm):
        out = torch.empty_like(inputs[0])
        comm.all_reduce(inputs[comm.rank], out)
        assert torch.equal(out, inputs.sum(0, dtype=dtype))

    on_threads(ranks, program)


def _every_family(seed, device):
    w = um.random.Generator(seed, like=torch.empty(0, device=device)).normal(size=(64, 256))
    q = um.quantize(w.bfloat16(), nested=True)
    stack = um.quantize(w.view(4, 16, 256), "mxfp4")
    experts, _ = um.route(w[:5, :4], 2)
    return [
        um.linear(w[:3].bfloat16(), q),
        um.grouped_linear(w[:5], experts, stack),
        um.int8.linear(w[:3], um.int8.quantize(w)),
        um.quantize_blockwise(w)[0],
        um.sparse.csr_array(w.relu()) @ w[0],
        um.cov(w),
    ]


def test_sixteen_threads_on_one_device_get_what_one_does(device):
    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(lambda seed: _every_family(seed, device), range(64)))
    for seed, found in enumerate(together):
        assert all(map(same_bits, found, _every_family(seed, device)))


def _bytes_held(device):
    with open("/proc/self/statm") as pages:
        host = int(pages.read().split()[1]) * 4096
    return host + (torch.cuda.memory_allocated() if device == "cuda" else 0)


def test_memory_is_flat_over_100_000_calls(device):
    x, generator = torch.randn(2, 64, device=device), um.random.Generator(0)
    q, a = um.quantize(x, nested=True), um.sparse.csr_array(x)

    def refuse():
        with pytest.raises(ValueError, match="63"):
            um.linear(x[:, :63], q)

    calls = [
        lambda: um.linear(x, q),
        lambda: um.dequantize(q),
        lambda: generator.random(out=x),
        lambda: um.route(x, 2),
        lambda: um.cov(x),
        lambda: a @ x[0],
        lambda: um.quantize(x, "mxfp4", check_finite=False),
        refuse,
    ]

    def run(count):
        for index in range(count):
            calls[index % len(calls)]()
        return _bytes_held(device)

    before = run(5000)
    assert run(100_000) - before < 2**20
