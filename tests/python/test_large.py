"""More than 2^31 elements, for the families whose users' reports have no such case."""

import pytest
import torch

import unmoat as um
import unmoat.torch
from ranks import on_threads
from support import TOLERANCE, decoded, relative_error, same_bits

pytestmark = pytest.mark.large

COUNT, TAIL = 2**31 + 2**20, 4096


def test_random(device):
    out = um.random.Generator(1).random(out=torch.empty(COUNT, device=device))
    generator = um.random.Generator(1)
    generator.position = COUNT - TAIL
    assert same_bits(out[-TAIL:], generator.random(out=torch.empty(TAIL)))


def test_dense(device):
    """Of its result."""
    x = torch.randn(46_400, 3, device=device)
    if device == "cpu":
        pytest.skip("its workspace takes 17 GB more on the CPU")
    assert relative_error(um.cov(x)[-9:, -9:], torch.cov(x[-9:])) <= 1e-5


def test_moe(device):
    count, n, k = 513, 2048, 2048
    last = um.quantize(torch.randn(n, k, device=device), "mxfp4")
    data, scales = (part.new_zeros(count, *part.shape) for part in (last.data, last.scales))
    data[-1], scales[-1] = last.data, last.scales
    x, experts = torch.randn(3, k, device=device).bfloat16(), torch.tensor([[0, count - 1]] * 3)
    y = um.grouped_linear(x, experts.to(device), um.Quantized(data, scales, (count, n, k), "mxfp4"))
    assert not y[:, 0].any()
    assert relative_error(y[:, 1], x.cpu().double() @ decoded(last).T) <= TOLERANCE[x.dtype]


def test_int8(device):
    b = torch.zeros(COUNT // TAIL, TAIL, dtype=torch.int8, device=device)
    b[-1] = 3
    sums = um.int8.matmul(torch.full((2, TAIL), -2, dtype=torch.int8, device=device), b)
    assert not sums[:, :-1].any()
    assert sums[:, -1].tolist() == [-6 * TAIL] * 2


def test_decoder(device):
    h = torch.zeros(COUNT // TAIL, TAIL, dtype=torch.bfloat16, device=device)
    weight = h[-1].normal_().clone()
    assert same_bits(um.decoder.gated_silu(h)[-1], um.decoder.gated_silu(weight))
    assert same_bits(um.decoder.rms_norm(h, weight)[-1], um.decoder.rms_norm(weight, weight))


def test_optim(device):
    def step(count):
        parameter = torch.nn.Parameter(torch.zeros(count, dtype=torch.bfloat16, device=device))
        parameter.grad = torch.zeros_like(parameter)
        parameter.grad[-TAIL:] = torch.linspace(-1, 1, TAIL)
        unmoat.torch.optim.Lion8bit([parameter], lr=0.5).step()
        return parameter.detach()[-2 * TAIL :].clone()

    assert same_bits(step(COUNT), step(2 * TAIL))


def test_comm():
    def program(comm):
        x = torch.ones(COUNT, dtype=torch.int8)
        x[-1] = 5 + comm.rank
        comm.all_reduce(x, x)
        assert (x[:-1].min(), x[:-1].max(), x[-1]) == (2, 2, 11)

    on_threads(2, program, timeout=120)
