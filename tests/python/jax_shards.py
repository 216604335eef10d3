"""Runs unmoat.jax on four devices, and prints "ok"."""

import dataclasses

import jax
import jax.numpy as jnp
from jax.experimental import sparse
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import unmoat.jax as uj
from jax_support import assert_close, assert_same, normal, with_gradients

jax.config.update("jax_num_cpu_devices", 4)
mesh = jax.sharding.Mesh(jax.devices(), ("i",))
x, w, bias = normal(0, 8, 128), normal(1, 64, 128), normal(2, 64)


def sharded(function, inputs, output):
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=output)


def check_layer(q, split):
    expected = with_gradients(lambda x, bias: uj.linear(x, q, bias), x, bias)
    assert_close(with_gradients(lambda x, bias: split(x, q, bias), x, bias), expected)


def split_inputs(x, q, bias):
    return jax.lax.psum(uj.linear(x, q), "i") + bias


nf4, mxfp4 = uj.quantize(w), uj.quantize(w, "mxfp4")
check_layer(nf4, sharded(uj.linear, (P("i"), P(), P()), P("i")))
check_layer(nf4, sharded(uj.linear, (P(), P("i"), P("i")), P(None, "i")))
check_layer(mxfp4, sharded(split_inputs, (P(None, "i"), P(None, "i"), P()), P()))
assert_same(sharded(lambda w: uj.dequantize(uj.quantize(w)), P("i"), P("i"))(w), uj.dequantize(nf4))
assert_close(
    jax.jit(uj.linear)(jax.device_put(x, NamedSharding(mesh, P("i"))), nf4), uj.linear(x, nf4)
)

weights = (
    uj.quantize(normal(3, 8, 64, 128) / 9, "mxfp4"),
    uj.quantize(normal(4, 8, 128, 32), "mxfp4"),
)

# In GPT-OSS's layout, a block's bytes are a dimension of their own.
flat = uj.quantize(normal(6, 4, 64, 128), "mxfp4")
blocked = dataclasses.replace(flat, data=flat.data.reshape(4, 64, 4, 16))
for cut in (P("i"), P(None, "i"), P(None, None, "i")):
    assert_same(sharded(uj.dequantize, (cut,), cut)(blocked), uj.dequantize(flat))


def experts(x, logits, gate_up, down, first=0):
    ids, gammas = uj.route(logits, 2)
    return uj.moe(x, ids - first, gammas, gate_up, down)


def own_experts(*operands):
    return jax.lax.psum(experts(*operands, 2 * jax.lax.axis_index("i")), "i")


spread, logits = sharded(own_experts, (P(), P(), P("i"), P("i")), P()), normal(5, 8, 8)
assert_close(
    with_gradients(lambda *operands: spread(*operands, *weights), x, logits),
    with_gradients(lambda *operands: experts(*operands, *weights), x, logits),
)

a = sparse.BCSR.fromdense(jnp.where(w > 1, w, 0))
columns = sharded(lambda x: uj.spmm(a, x), P(None, "i"), P(None, "i"))
assert_close(with_gradients(columns, x.T), with_gradients(lambda x: a.todense() @ x, x.T))

parts = sharded(lambda: uj.random.normal(7, 5, position=5 * jax.lax.axis_index("i")), (), P("i"))
assert_same(jax.jit(parts)(), uj.random.normal(7, 20))
print("ok")
