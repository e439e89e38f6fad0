"""Train a small ×2 network on fresh pairs, score it, and put it on your board."""

import torch
from torch import nn
from torch.utils.data import DataLoader

import usbench

TASK, STEPS, BATCH = "zoom-sim", 300, 8


class Sharpen(nn.Module):
    def __init__(self):
        super().__init__()
        self.detail = nn.Sequential(
            nn.Conv2d(1, 16, 5, padding="same", padding_mode="replicate"),
            nn.ReLU(),
            nn.Conv2d(16, 4, 3, padding="same", padding_mode="replicate"),
            nn.PixelShuffle(2),
        )

    def forward(self, image):
        return nn.functional.interpolate(image, scale_factor=2, mode="bicubic") + self.detail(image)


torch.manual_seed(0)
network = Sharpen()
optimiser = torch.optim.Adam(network.parameters(), 3e-3)
pairs = usbench.training_pairs(TASK, targets=32, patch=24, scale=2, length=STEPS * BATCH, seed=0)
for batch in DataLoader(pairs, batch_size=BATCH):
    input, target = batch["input"] / 127.5 - 1, batch["target"] / 127.5 - 1
    loss = nn.functional.mse_loss(network(input), target)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()

model = usbench.from_torch(network, value_range=(-1, 1))
result = usbench.evaluate(model, TASK, split="lite", conditions=["x2"])
print(result)
print(
    *usbench.submit(
        result, "Sharpen", training_data="official", model=usbench.ModelInfo(steps=STEPS)
    )
)
