"""Two layers that overwrite a tensor which backward needs: one directly, and one through a view."""

import torch
from torch import Tensor, nn


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 3, padding=1)
        self.norm = nn.BatchNorm2d(channels)
        self.relu = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        identity = x
        out: Tensor = self.relu(self.norm(self.conv(x)))
        out += identity
        return out


class BoxHead(nn.Module):
    def __init__(self, channels: int, image_size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(channels, 4)
        self.image_size = image_size

    def forward(self, features: Tensor) -> Tensor:
        boxes = torch.sigmoid(self.linear(features.mean(dim=(2, 3))))
        centres = boxes[:, :2]
        centres *= self.image_size
        return boxes


def main() -> None:
    model = nn.Sequential(ResidualBlock(3), BoxHead(3, image_size=16))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    loss = nn.functional.l1_loss(model(torch.randn(4, 3, 16, 16)), torch.rand(4, 4))
    loss.backward()
    optimizer.step()
    print(f"loss: {loss.item():.3f}")


if __name__ == "__main__":
    main()
