"""Trains a LoRA adapter over NF4 weights in JAX, and checks its gradients against the dense ones.

python examples/jax_lora.py --platform cuda
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

import unmoat.jax as uj

LAYERS, WIDTH, RANK, TOKENS, STEPS, RATE = 3, 128, 4, 256, 200, 2.0
TOLERANCE = 1e-4

Linear = Callable[[Any, Any], Any]


def dense_linear(x: Any, weight: Any) -> Any:
    return x @ weight.T


def predict(linear: Linear, adapters: Any, weights: Any, x: Any) -> Any:
    def layer(x: Any, parameters: Any) -> tuple[Any, None]:
        (down, up), weight = parameters
        return x + jnp.tanh(linear(x, weight) + x @ down @ up), None

    return jax.lax.scan(layer, x, (adapters, weights))[0]


def loss(adapters: Any, linear: Linear, weights: Any, x: Any, target: Any) -> Any:
    return jnp.mean((predict(linear, adapters, weights, x) - target) ** 2)


def adapter(seed: int, scale: float) -> tuple[Any, Any]:
    down = uj.random.normal(seed, (LAYERS, WIDTH, RANK)) / WIDTH**0.5
    return down, uj.random.normal(seed + 1, (LAYERS, RANK, WIDTH)) * scale


def train() -> bool:
    # vmap stacks each layer's codes and scales, and scan takes them apart again.
    weights = jax.vmap(uj.quantize)(uj.random.normal(0, (LAYERS, WIDTH, WIDTH)) / WIDTH**0.5)
    decoded = jax.vmap(uj.dequantize)(weights)
    x = uj.random.normal(1, (TOKENS, WIDTH))
    target = predict(uj.linear, adapter(2, 0.2), weights, x)

    gradient = jax.jit(jax.value_and_grad(loss), static_argnums=1)
    adapters, losses, worst = adapter(4, 0.01), [], 0.0
    for step in range(STEPS + 1):
        value, ours = gradient(adapters, uj.linear, weights, x, target)
        if step % 50 == 0:
            _, dense = gradient(adapters, dense_linear, decoded, x, target)
            errors = [
                jnp.linalg.norm(a - b) / jnp.linalg.norm(b)
                for a, b in zip(ours, dense, strict=True)
            ]
            worst = float(jnp.max(jnp.array([worst, *errors])))
            losses.append(float(value))
            print(f"step {step:3}: loss {value:.5f}")
        adapters = jax.tree.map(lambda now, slope: now - RATE * slope, adapters, ours)
    print(f"on {x.device}, the gradients are within {worst:.1e} of the dense ones")
    return worst <= TOLERANCE and losses[-1] < losses[0] / 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", help="cpu, cuda or rocm (default: JAX's)")
    device = jax.devices(parser.parse_args().platform)[0]
    # On a GPU, JAX would otherwise round the dense products' operands.
    with jax.default_device(device), jax.default_matmul_precision("highest"):
        return 0 if train() else 1


if __name__ == "__main__":
    sys.exit(main())
