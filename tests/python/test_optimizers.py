"""unmoat.torch.optim, and bitsandbytes' optimizers through the plug-in."""

import copy
import inspect
import io
import json

import pytest
import torch
from safetensors import safe_open

import unmoat as um
from support import golden, golden_path, output_of, relative_error, same_bits
from unmoat._blockwise import dynamic_map
from unmoat.torch import optim

RULES = {
    "Adam": {"lr": 1e-2},
    "AdamW": {"lr": 1e-2, "weight_decay": 0.1},
    "AdEMAMix": {"lr": 1e-2, "t_alpha": 5, "t_beta3": 5},
    "Lion": {"lr": 1e-2, "weight_decay": 0.1},
    "SGD": {"lr": 1e-2, "momentum": 0.9, "weight_decay": 0.1},
    "RMSprop": {"lr": 1e-2},
    "Adagrad": {"lr": 1e-2},
    "LAMB": {"lr": 1e-2},
    "LARS": {"lr": 1e-2, "momentum": 0.9},
}


def train(optimizer, steps, seed=0):
    """Gradients stay away from zero, where a rounding of 8-bit state would decide the update."""
    random = torch.Generator().manual_seed(seed)
    for _ in range(steps):
        for p in optimizer.param_groups[0]["params"]:
            gradient = torch.rand(p.shape, generator=random) + 0.5
            p.grad = (gradient * (torch.arange(p.shape[-1]) % 2 - 0.5)).to(p)
        optimizer.step()


def parameters(device, dtype=torch.float32):
    """One has 8-bit state, and the other is too small for it."""
    torch.manual_seed(1)
    return [(torch.randn(shape) / 10).to(device, dtype) for shape in [(48, 96), (5, 7)]]


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    file.seek(0)
    return torch.load(file, map_location="cpu")


def assert_moved_alike(found, wanted, bound):
    for ours, theirs, start in zip(found, wanted, parameters(found[0].device), strict=True):
        assert relative_error(ours - start, theirs - start) < bound


def test_the_golden_steps(device):
    vectors = golden("optim8") | golden("cuda_source/optim8")
    with safe_open(golden_path("optim8.safetensors"), "pt") as file:
        settings = json.loads(file.metadata()["about"])["settings"]
    cases = [key.removesuffix(".0.p") for key in vectors if key.endswith(".0.p")]
    assert len(cases) == 9
    for case in cases:
        kind, arguments = settings[case.split(".")[0]]
        p = vectors[f"{case}.0.p"].to(device, copy=True)
        optimizer = getattr(optim, kind)([p], min_8bit_size=0, **arguments)
        for step in (1, 2, 3):
            p.grad = vectors[f"{case}.{step}.g"].to(device)
            optimizer.step()
            found = {"p": p, **optimizer.state[p]}
            for key in found.keys() & {"p", "state1", "state2", "absmax1", "absmax2"}:
                wanted = vectors[f"{case}.{step}.{key}"].to(device)
                error = (found[key].double() - wanted.double()).abs()
                if wanted.dtype is torch.uint8:
                    assert error.max() <= 1, (case, step, key)
                    assert error.sum() <= 2, (case, step, key)
                else:
                    bound = max(torch.finfo(wanted.dtype).eps, 2e-5) * wanted.abs().max()
                    assert error.max() <= bound, (case, step, key)
                found[key].copy_(wanted)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Adam", {}),
        ("SGD", {"momentum": 0.9, "weight_decay": 0.1}),
        ("RMSprop", {"weight_decay": 0.1}),
        ("Adagrad", {"weight_decay": 0.1}),
    ],
)
def test_32_bits_follow_pytorch(name, arguments, device):
    ours, theirs = parameters(device), parameters(device)
    train(getattr(optim, name)(ours, 1e-2, **arguments), 10)
    train(getattr(torch.optim, name)(theirs, 1e-2, **arguments), 10)
    assert_moved_alike(ours, theirs, 1e-5)


@pytest.mark.parametrize("bits", [8, 32])
@pytest.mark.parametrize("name", RULES)
def test_checkpoints_pass_to_and_from_bitsandbytes(name, bits, plugin, device):
    """Each takes two steps in turn. Through the plug-in they run the same kernels."""
    import bitsandbytes as bnb

    alone, in_turn = parameters(device), parameters(device)
    unbroken, saved = getattr(optim, name)(alone, optim_bits=bits, **RULES[name]), None
    for turn, package in enumerate([optim, bnb.optim, optim]):
        optimizer = getattr(package, name)(in_turn, optim_bits=bits, **RULES[name])
        if saved:
            optimizer.load_state_dict(saved)
        train(optimizer, 2, turn)
        train(unbroken, 2, turn)
        saved = through_a_file(optimizer.state_dict())
        wanted = through_a_file(unbroken.state_dict())
        assert saved["param_groups"] == wanted["param_groups"]
        torch.testing.assert_close(saved["state"], wanted["state"])
    assert_moved_alike(in_turn, alone, 1e-5)
    assert plugin.calls["optimizer_update_32bit"] == (2 if bits == 8 else 4)
    assert plugin.calls["optimizer_update_8bit_blockwise"] == (2 if bits == 8 else 0)
    assert not plugin.declined


@pytest.mark.parametrize("name", RULES)
def test_32_bits_follow_bitsandbytes_own_kernels(name, plugin, device):
    import bitsandbytes as bnb

    if device == "cpu" and name == "LAMB":
        pytest.skip("on the CPU bitsandbytes measures the update before correcting its bias")
    ours, theirs = parameters(device), parameters(device)
    train(getattr(optim, name)(ours, **RULES[name]), 6)
    with plugin.switched(False):
        train(getattr(bnb.optim, name)(theirs, **RULES[name]), 6)
    # On the CPU it decays before the step, which differs by lr * weight_decay.
    assert_moved_alike(ours, theirs, 1.5e-3 if name in ("AdamW", "AdEMAMix") else 1e-4)


def test_the_classes_have_bitsandbytes_arguments():
    bnb = pytest.importorskip("bitsandbytes")
    names = [name for name in dir(bnb.optim) if name[0].isupper() and name != "PytorchLARS"]
    assert sorted(names) == sorted(optim.__all__)
    for name in set(names) - {"GlobalOptimManager"}:
        signature = inspect.signature(getattr(bnb.optim, name)).parameters
        needed = {"lr": 0.1, "momentum": 0.9} if "dampening" in signature else {}
        defaults = {key: given.default for key, given in signature.items() if key != "params"}
        theirs = getattr(bnb.optim, name)([torch.ones(1)], **needed)
        for arguments in (needed, defaults | needed):
            ours = getattr(optim, name)([torch.ones(1)], **arguments)
            assert ours.defaults == theirs.defaults, name
            assert ours._options.items() <= vars(theirs.args).items(), name


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["PagedAdamW8bit", "PagedAdamW32bit", "PagedAdEMAMix8bit"])
def test_paged_state_works_through_the_plugin(name, plugin):
    import bitsandbytes as bnb

    p = torch.randn(400, 301, device="cuda", dtype=torch.bfloat16)
    plain = p.clone()
    paged = getattr(bnb.optim, name)([p])
    train(paged, 3)
    train(getattr(optim, name)([plain]), 3)
    assert paged.state[p]["state1"].is_paged
    assert same_bits(p, plain)
    assert sum(plugin.calls.values()) == 3
    assert not plugin.declined


@pytest.mark.parametrize("kind", [optim.LAMB, optim.LARS])
def test_the_update_is_limited_by_the_parameters_norm(kind, device):
    p = parameters(device)[0]
    before = p.clone()
    train(kind([p], lr=0.5, max_unorm=0.1, **({"momentum": 0.9} if kind is optim.LARS else {})), 1)
    assert float((p - before).norm() / before.norm()) == pytest.approx(0.05, rel=1e-5)


def test_8_bit_adam_drops_gradients_that_are_not_finite(device):
    p = torch.ones(4096, device=device)
    optimizer = optim.AdamW8bit([p])
    train(optimizer, 1)
    before = p.clone()
    p.grad[:3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    optimizer.step()
    state = optimizer.state[p]
    assert (p != before).tolist() == [False] * 3 + [True] * 4093
    for index, map in [(1, "signed"), (2, "unsigned")]:
        assert same_bits(state[f"qmap{index}"], torch.tensor(dynamic_map(map)))
        values = um.dequantize_blockwise(state[f"state{index}"], state[f"absmax{index}"], 256, map)
        assert values.isfinite().all()
        assert not values[:3].any()


def test_overrides_reach_single_parameters():
    chosen, other = torch.ones(4096), torch.ones(4096)
    manager = optim.GlobalOptimManager.get_instance()
    manager.override_config(chosen, key_value_dict={"optim_bits": 32, "skip_zeros": True})
    optimizer = optim.AdamW8bit([chosen, other])
    chosen.grad, other.grad = torch.arange(4096.0) % 2, torch.arange(4096.0) % 2
    optimizer.step()
    assert optimizer.state[chosen]["state1"].dtype is torch.float32
    assert optimizer.state[other]["state1"].dtype is torch.uint8
    assert (chosen[::2] == 1).all()
    assert (chosen[1::2] < 1).all()
    assert (other < 1).all()


def test_strides_copies_and_16_bit_checkpoints_change_no_bit(device):
    dense = torch.randn(67, 71, device=device, dtype=torch.bfloat16)
    strided = dense.T.contiguous().T
    first, second = optim.AdEMAMix8bit([dense]), optim.AdEMAMix8bit([strided])
    train(first, 2)
    train(second, 2)
    second.load_state_dict(through_a_file(second.state_dict()), move_to_device=False)
    third = copy.deepcopy(first)
    for optimizer in (first, second, third):
        train(optimizer, 2)
    assert same_bits(strided, dense)
    assert same_bits(third.param_groups[0]["params"][0], dense)


def test_bad_input_is_named_and_changes_nothing():
    p = torch.ones(4096)
    for arguments, message in [
        ({"lr": -1}, "lr=-1"),
        ({"betas": (0.9, 1)}, "betas="),
        ({"amsgrad": True}, "amsgrad=True"),
        ({"optim_bits": 4}, "optim_bits=4"),
    ]:
        with pytest.raises(ValueError, match=message):
            optim.Adam([p], **arguments)
    with pytest.raises(TypeError, match="float64"):
        train(optim.Adam([p.double()]), 1)

    optimizer = optim.Adam8bit([p])
    train(optimizer, 1)
    before = through_a_file(optimizer.state_dict())
    for foreign, message in [
        (torch.optim.Adam([p.clone()], lr=1), "exp_avg"),
        (optim.Lion8bit([p.clone()]), "Adam8bit needs"),
        (optim.Adam8bit([torch.ones(5000)]), r"state1 of parameter 0 has shape \[5000\]"),
        (optim.Adam8bit([p.clone(), p.clone()]), r"groups of \[2\]"),
    ]:
        train(foreign, 1)
        with pytest.raises(ValueError, match=message):
            optimizer.load_state_dict(foreign.state_dict())
    p.grad = p.grad.to_sparse()
    with pytest.raises(TypeError, match="strided"):
        optimizer.step()
    torch.testing.assert_close(optimizer.state_dict()["state"], before["state"])
    assert optimizer.state_dict()["param_groups"] == before["param_groups"]


TRAINER = """
import sys
sys.modules["bitsandbytes"] = None
import torch, unmoat.torch
from support import tiny_llama
from transformers import Trainer, TrainingArguments

unmoat.torch.install()
tokens = torch.arange(16)
for name in sys.argv[2:]:
    model = tiny_llama()
    arguments = TrainingArguments(
        sys.argv[1], optim=name, max_steps=3, learning_rate=1e-3, use_cpu=True, report_to=[],
        save_strategy="no", disable_tqdm=True,
    )
    trainer = Trainer(model, arguments, train_dataset=[{"input_ids": tokens, "labels": tokens}])
    model.resize_token_embeddings(128, mean_resizing=False)
    loss = lambda: model(tokens[None], labels=tokens[None]).loss.item()
    before = loss()
    trainer.train()
    assert loss() < before
    optimizer = trainer.optimizer.optimizer
    layers = model.model.embed_tokens, model.model.layers[0].mlp.up_proj
    dtypes = [optimizer.state[layer.weight]["state1"].dtype for layer in layers]
    print("chose", type(optimizer).__name__, *dtypes)
"""


def test_trainer_needs_no_bitsandbytes(tmp_path):
    pytest.importorskip("transformers.trainer_optimizer")
    wanted = {
        "adamw_8bit": "AdamW torch.float32 torch.uint8",
        "paged_adamw_8bit": "AdamW torch.float32 torch.uint8",
        "paged_lion_32bit": "Lion torch.float32 torch.float32",
        "ademamix_8bit": "AdEMAMix torch.float32 torch.uint8",
        "rmsprop_bnb_8bit": "RMSprop torch.float32 torch.uint8",
    }
    lines = output_of("-c", TRAINER, tmp_path, *wanted).splitlines()
    assert [line[6:] for line in lines if line.startswith("chose ")] == list(wanted.values())
