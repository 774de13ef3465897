import torch


class BlockAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, scale, causal, window, softcap, group, backend):
        scores = q @ k.t() * scale
        if causal:
            future = torch.ones_like(scores, dtype=torch.bool).triu(1)
            scores = scores.masked_fill(future, float("-inf"))
        probs = scores.softmax(-1)
        ctx.save_for_backward(q, k, v, probs)
        ctx.scale, ctx.group, ctx.backend = scale, group, backend
        return probs @ v

    @staticmethod
    def backward(ctx, d_out, *unused):
        q, k, v, probs = ctx.saved_tensors
        d_probs = d_out @ v.t()
        d_scores = probs * (d_probs - (d_probs * probs).sum(-1, keepdim=True)) * ctx.scale
        dq, dk, dv = d_scores @ k, d_scores.t() @ q, probs.t() @ d_out
        return dq, dk, dv, None, None, None, None, None  # expect: TV306


def attend(q, k, v, causal=False, window=None, softcap=0.0, group=None, backend="math"):
    scale = q.shape[-1] ** -0.5
    return BlockAttention.apply(q, k, v, scale, causal, window, softcap, group, backend)


tokens = torch.randn(4, 3, requires_grad=True)
attend(tokens, tokens * 2, tokens + 1, causal=True).sum().backward()
