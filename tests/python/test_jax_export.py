"""Exported programs keep working. Never rewrite a stored one; docs/jax.md says how to add one."""

import subprocess

import jax
import numpy as np
import pytest

import unmoat.jax as uj
from jax_exports import FOLDER, export
from jax_support import assert_close, assert_same, normal, platform  # noqa: F401
from support import ROOT


@pytest.mark.parametrize("target", uj.TARGETS)
def test_a_stored_module_gives_its_stored_outputs(target):
    with np.load(FOLDER / f"{target}.npz") as stored:
        module = jax.export.deserialize(bytearray(stored["module"]))
        inputs, outputs = (
            [stored[name] for name in sorted(stored) if name.startswith(role)]
            for role in ("input", "output")
        )
    assert f"@{target}(" in module.mlir_module()
    arguments, _ = jax.tree.unflatten(module.in_tree, inputs)
    for found, expected in zip(jax.tree.leaves(module.call(*arguments)), outputs, strict=True):
        (assert_close if expected.dtype.kind == "f" else assert_same)(found, expected)


def test_no_stored_target_is_gone():
    assert {path.stem for path in FOLDER.iterdir()} == set(uj.TARGETS)


def test_an_export_may_leave_the_number_of_tokens_open():
    q, (tokens,) = uj.quantize(normal(0, 8, 64)), jax.export.symbolic_shape("tokens")
    module = export(uj.linear, jax.ShapeDtypeStruct((tokens, 64), np.float32), q)
    assert "_captured" not in module.mlir_module()
    for count in (1, 300):
        assert_same(module.call(normal(1, count, 64), q), uj.linear(normal(1, count, 64), q))


def test_our_declarations_agree_with_jaxlibs_header():
    folders = (f"-I{folder}" for folder in (ROOT / "src", ROOT / "include", jax.ffi.include_dir()))
    command = ["cc", "-fsyntax-only", "-xc", *folders, ROOT / "tests/xla/declarations.h"]
    compiled = subprocess.run(command, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr
