import torch
import torch.nn as nn


class ShadowHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.predict = nn.Sequential(
            nn.Conv2d(2, 3, 3, padding=1),
            nn.BatchNorm2d(3),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Conv2d(3, 1, 1),
        )
        for layer in self.modules():
            if isinstance(layer, (nn.ReLU, nn.Dropout)):
                layer.inplace = True

    def forward(self, features):
        return self.predict(features)  # expect: TV101


head = ShadowHead()
head(torch.randn(2, 2, 4, 4)).sigmoid().mean().backward()
