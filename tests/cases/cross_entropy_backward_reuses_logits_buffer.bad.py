import torch
import torch.nn as nn


def write_logit_grads(buffer, normaliser, labels, upstream):
    buffer.sub_(normaliser[:, None]).exp_()  # expect: TV303
    buffer[torch.arange(len(labels)), labels] -= 1
    buffer.mul_(upstream[:, None])


class LeanCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits, labels):
        normaliser = logits.logsumexp(1)
        ctx.save_for_backward(logits, normaliser, labels)
        return normaliser - logits.gather(1, labels[:, None])[:, 0]

    @staticmethod
    def backward(ctx, upstream):
        logits, normaliser, labels = ctx.saved_tensors
        write_logit_grads(logits, normaliser, labels, upstream)
        return logits, None


torch.manual_seed(0)
head = nn.Linear(4, 6)
logits = head(torch.randn(5, 4))
regulariser = 0.01 * logits.square().mean()
token_loss = LeanCrossEntropy.apply(logits, torch.randint(6, (5,))).mean()
(token_loss + regulariser).backward()
