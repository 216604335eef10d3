"""Trains a low-rank adapter whose gradients pass through a frozen 4-bit network."""

import torch
from torch import nn

import unmoat.torch

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

frozen = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64)).to(device)
unmoat.torch.quantize_model(frozen.requires_grad_(False), "nf4")
adapter = nn.Sequential(nn.Linear(64, 4, bias=False), nn.Linear(4, 64, bias=False)).to(device)

x = torch.randn(32, 64, device=device)
target = frozen(x + x[:, :1])
optimizer = torch.optim.Adam(adapter.parameters(), lr=0.02)
for step in range(101):
    loss = nn.functional.mse_loss(frozen(x + adapter(x)), target)
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
    if step % 25 == 0:
        print(f"step {step}: loss {loss.item():.5f}")
