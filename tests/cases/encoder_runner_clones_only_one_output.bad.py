import torch
import torch.nn as nn


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.classify = nn.Linear(4, 6), nn.Linear(6, 2)

    def forward(self, x):
        features = self.body(x).tanh()
        return self.classify(features), features


class EncodeService:
    @torch.no_grad()
    def __init__(self, model, capacity):
        self.model = model
        self.staging = torch.zeros(capacity, 4, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        model(self.staging)
        with torch.cuda.graph(self.graph):
            self.logits, self.features = model(self.staging)

    def encode(self, rows):
        count = rows.shape[0]
        self.staging[:count].copy_(rows)
        self.graph.replay()
        return {"logits": self.logits[:count].clone(), "features": self.features[:count]}  # expect: TV405


service = EncodeService(Encoder().cuda(), capacity=4)
query = service.encode(torch.randn(2, 4))
passage = service.encode(torch.randn(2, 4))
print(torch.cosine_similarity(query["features"], passage["features"]))
