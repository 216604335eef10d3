"""The same values as each kind of array."""

import pytest
import torch

import unmoat as um


def to_torch(host, device):
    bits = torch.tensor(host.view(f"i{host.itemsize}"), device=device)
    return bits.view(getattr(torch, host.dtype.name))


def to_jax(host, device):
    jax = pytest.importorskip("jax")
    try:
        target = jax.devices(device)[0]
    except RuntimeError as error:
        pytest.skip(f"JAX has no {device}: {error}")
    return jax.device_put(host, target)


def to_cupy(host, device):
    return pytest.importorskip("cupy").asarray(host)


def kind(name, device, convert):
    marks = [pytest.mark.cuda] if device == "cuda" else []
    return pytest.param(device, convert, id=f"{name}-{device}", marks=marks)


each_kind = pytest.mark.parametrize(
    ("place", "convert"),
    [
        kind("numpy", "cpu", lambda host, device: host),
        kind("cupy", "cuda", to_cupy),
        *(kind("jax", device, to_jax) for device in ("cpu", "cuda")),
        *(kind("own", device, um.to_device) for device in ("cpu", "cuda")),
    ],
)


def on_host(array):
    return um.to_device(array, "cpu").numpy()
