"""A PixelCNN-style convolution that masks its weight through `.data` on every forward."""

import torch
from torch import Tensor, nn


class MaskedConv2d(nn.Conv2d):
    mask: Tensor

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int) -> None:
        centre = kernel_size // 2
        super().__init__(in_channels, out_channels, kernel_size, padding=centre)
        mask = torch.ones(kernel_size, kernel_size)
        mask[centre, centre:] = 0
        mask[centre + 1 :] = 0
        self.register_buffer("mask", mask)

    def forward(self, x: Tensor) -> Tensor:
        self.weight.data *= self.mask
        return super().forward(x)


def main() -> None:
    model = nn.Sequential(MaskedConv2d(1, 8, 5), nn.ReLU(), nn.Conv2d(8, 1, 1))
    optimizer = torch.optim.Adam(model.parameters())
    images = torch.rand(4, 1, 12, 12).round()
    loss = nn.functional.binary_cross_entropy_with_logits(model(images), images)
    loss.backward()
    optimizer.step()
    print(f"loss: {loss.item():.3f}")


if __name__ == "__main__":
    main()
