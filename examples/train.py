"""A small network learns a picture while the window watches. Needs PyTorch."""

import argparse

import torch

import tensorloupe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=20_000)
parser.add_argument("--blow-up", type=int, metavar="STEP", help="from then on, raise the learning rate at each step")
arguments = parser.parse_args()

torch.set_num_threads(1)  # Enough for a network this small, and it leaves the window a core.
device = "cuda" if torch.cuda.is_available() else "cpu"
model = torch.nn.Sequential(
    torch.nn.Linear(2, 64),
    torch.nn.GELU(),
    torch.nn.Linear(64, 64),
    torch.nn.GELU(),
    torch.nn.Linear(64, 64),
    torch.nn.GELU(),
    torch.nn.Linear(64, 1),
).to(device)
optimizer = torch.optim.AdamW(model.parameters(), 2e-3)

tensorloupe.watch(model)

for step in range(arguments.steps):
    points = 2 * torch.rand(1024, 2, device=device) - 1
    loss = (model(points) - torch.cos(12 * points.norm(dim=1, keepdim=True))).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if arguments.blow_up is not None and step >= arguments.blow_up:
        optimizer.param_groups[0]["lr"] = min(1.01 * optimizer.param_groups[0]["lr"], 1e9)
    if step % 1000 == 0:
        print(f"step {step}: loss {loss.item():.4f}")
