"""Correct models to train under `torchvet verify`. Each maker returns a model and a function that gives its loss."""

import torch
import torch.nn.functional as F
from torch import nn


class Residual(nn.Module):
    def __init__(self, before, after, stride):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after))
        self.second = nn.Sequential(nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after))
        shortcut = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
        self.shortcut = nn.Sequential(*shortcut) if stride > 1 else nn.Identity()
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.second(self.relu(self.first(x)))
        out += self.shortcut(x)
        return self.relu(out)


def resnet18(batch=2, size=32):
    layers = [nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    for before, after in [(64, 64), (64, 128), (128, 256), (256, 512)]:
        layers += [Residual(before, after, after // before), Residual(after, after, 1)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))
    images, labels = torch.randn(batch, 3, size, size), torch.randint(1000, (batch,))
    return model, lambda run: F.cross_entropy(run(images), labels)


def transformer():
    model = nn.Transformer(16, 2, 1, 1, 32, batch_first=True)
    source, target = torch.randn(2, 5, 16), torch.randn(2, 4, 16)
    return model, lambda run: run(source, target).pow(3).mean()


def recurrent(kind):
    model, frames = kind(4, 8, num_layers=2, dropout=0.1), torch.randn(5, 2, 4)
    return model, lambda run: run(frames)[0].square().mean()


class Tiny(nn.Module):
    """So small that a step is nearly all overhead."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(8))

    def forward(self, x):
        for layer in self.layers:
            x = x + layer(x).relu_() * 0.1
        return x


def tiny():
    x = torch.randn(4, 8)
    return Tiny(), lambda run: run(x).square().mean()


MAKERS = {
    "tiny": tiny,
    "resnet18": resnet18,
    "transformer": transformer,
    "lstm": lambda: recurrent(nn.LSTM),
    "gru": lambda: recurrent(nn.GRU),
}


def stepper(model, loss_of, run=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def step():
        optimizer.zero_grad()
        loss = loss_of(model if run is None else run)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step
