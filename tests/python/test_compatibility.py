"""What a release offered still works, and what it wrote still opens."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from model_support import logits
from stored_checkpoints import FOLDER, RECIPES, adam_step, loaded
from support import ROOT, relative_error, run_python
from surface import RECORD, is_compatible, parameters, surface

each_release = pytest.mark.parametrize(
    "release", sorted(FOLDER.iterdir()), ids=lambda path: path.name
)


def test_the_python_surface_has_only_grown():
    recorded, found = json.loads(RECORD.read_text()), surface()
    assert not recorded.keys() - found.keys()
    assert not {
        name: found[name] for name in recorded if not is_compatible(recorded[name], found[name])
    }


@pytest.mark.parametrize(
    ("changed", "allowed"),
    [
        (lambda a, b=1, d=3, *, c=2, e=4: None, True),
        (lambda b, a=1, *, c=2: None, False),
        (lambda a, b=2, *, c=2: None, False),
        (lambda a, b=1: None, False),
        (lambda a, b=1, *, c=2, e: None, False),
    ],
)
def test_which_signatures_count_as_growth(changed, allowed):
    assert is_compatible(parameters(lambda a, b=1, *, c=2: None), parameters(changed)) == allowed


@pytest.mark.skipif(not shutil.which("abidiff"), reason="abigail-tools is not installed")
@pytest.mark.parametrize(
    ("old", "new", "allowed"),
    [
        ("", "", True),
        ("UM_END_DECLS\n\n#endif", "UM_API int um_more(void);\n#endif", True),
        ("} um_plan;", "int64_t more;\n} um_plan;", True),
        ("} um_tensor;", "int64_t more;\n} um_tensor;", False),
        (
            "    int64_t workspace_bytes;\n} um_plan;",
            "int64_t more, workspace_bytes;\n} um_plan;",
            False,
        ),
        ("UM_U64 = 16", "UM_U64 = 17", False),
        ("um_dtype_bytes(int32_t", "um_dtype_bytes(int64_t", False),
        ("UM_API const char *um_version(void);", "", False),
    ],
    ids=["as it is", "function", "growth", "no size", "moved", "constant", "argument", "removed"],
)
def test_the_c_abi_may_grow_but_not_change(tmp_path, old, new, allowed):
    core = shutil.copytree(ROOT / "include/unmoat", tmp_path / "unmoat") / "core.h"
    assert old in core.read_text()
    core.write_text(core.read_text().replace(old, new))
    checked = run_python(ROOT / "tests/compatibility/c_abi.py", core.parent)
    assert (checked.returncode == 0, checked.stderr) == (allowed, ""), checked.stdout


@each_release
@pytest.mark.parametrize("name", RECIPES)
def test_a_stored_checkpoint_gives_its_logits(release, name, device):
    expected = load_file(release / "answers.safetensors")[name]
    # LLM.int8 rounds activations, so a last bit elsewhere can move one by a whole step.
    tolerance = 1e-2 if name == "int8" else 1e-4
    assert relative_error(logits(loaded(release / name, device)), expected) <= tolerance


@each_release
def test_a_stored_optimizer_takes_its_next_step(release):
    expected = load_file(release / "answers.safetensors")["adamw8bit"]
    assert relative_error(adam_step(torch.load(release / "adamw8bit.pt"))[0], expected) <= 1e-6
