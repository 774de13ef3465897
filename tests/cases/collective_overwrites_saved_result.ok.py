import torch
from torch import nn
import torch.distributed as dist

dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
try:
    scores = nn.Linear(3, 3)(torch.randn(4, 3)).sigmoid()
    dist.all_reduce(scores.detach().clone())
    scores.sum().backward()
finally:
    dist.destroy_process_group()
