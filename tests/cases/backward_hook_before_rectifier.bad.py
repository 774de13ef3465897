import torch
import torch.nn as nn


class GradientProbe:
    def __init__(self, layer):
        self.gradient = None
        layer.register_full_backward_hook(self.on_backward)

    def on_backward(self, layer, grad_in, grad_out):
        self.gradient = grad_out[0]


net = nn.Sequential(
    nn.Conv2d(1, 2, 3),
    nn.Conv2d(2, 2, 1),
    nn.ReLU(inplace=True),
    nn.Flatten(),
)
probe = GradientProbe(net[1])
net(torch.randn(1, 1, 4, 4)).max().backward()  # expect: TV103
print(probe.gradient.shape)
