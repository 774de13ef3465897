import torch
import torch.nn as nn


class Speaker(nn.Module):
    def __init__(self, width, slots):
        super().__init__()
        self.mix = nn.Linear(width, width)
        self.register_buffer("feedback", torch.randn(slots, width))

    def single_step_requests(self, offsets, total):
        begins = offsets[:-1]
        is_step = (offsets[1:] - begins == 1) & (begins < total)
        slots = torch.arange(begins.shape[0], device=offsets.device)
        return slots[is_step], begins[is_step]  # expect: TV401 TV401

    def add_feedback(self, hidden, offsets):
        slots, positions = self.single_step_requests(offsets, hidden.shape[0])
        return hidden.index_add(0, positions, self.feedback[slots])

    def forward(self, hidden, offsets):
        return self.mix(self.add_feedback(hidden, offsets))


class Runner:
    def __init__(self, model):
        self.model = model
        self.hidden = torch.zeros(4, 8, device="cuda")
        self.offsets = torch.arange(5, device="cuda")
        self.graph = torch.cuda.CUDAGraph()

    @torch.inference_mode()
    def record(self):
        self.model(self.hidden, self.offsets)
        with torch.cuda.graph(self.graph):
            self.result = self.model(self.hidden, self.offsets)


runner = Runner(Speaker(8, 4).cuda())
runner.record()
runner.hidden.normal_()
runner.graph.replay()
print(runner.result.sum().item())
