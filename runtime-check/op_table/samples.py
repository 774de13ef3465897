"""Sample calls for what torch's own test databases lack, or sample only in forms that nobody writes."""

from typing import Any

import torch

Sample = tuple[tuple[Any, ...], dict[str, Any]]


def call(*args: Any, **kwargs: Any) -> Sample:
    return args, kwargs


def x(*shape: int) -> torch.Tensor:
    return torch.rand(shape or (2, 3, 4, 5)) * 0.8 + 0.1


def index(*shape: int) -> torch.Tensor:
    return torch.randint(2, shape)


def generic_samples() -> list[Sample]:
    """Tried in turn on whatever has no other samples."""
    return [
        call(x()),
        call(x(), x()),
        call(x(), 2),
        call(x(3, 3)),
        call(x(3, 3), x(3, 3)),
        call(x(), 0, 1),
        call(2, 3),
        call((2, 3)),
        call(4),
        call(x(4)),
        call(x(3, 3).to_sparse()),
        call(x(), 0.5, True),
        call(1, x()),
    ]


def function_samples() -> dict[str, list[Sample]]:
    """By a function's last name. These replace op_db's samples."""
    mask = x() > 0.5
    factory = [call(2, 3), call((2, 3))]
    dropout = [call(x(), p, training) for p in (0.0, 0.5) for training in (False, True)]
    norms = [call(x()), call(x(), dim=-1), *(call(x(), p, *dim) for p in (1, 2) for dim in ((), (-1,)))]
    reduction = [call(x()), call(x(), 1), call(x(), (1, 2)), call(x(), 1, keepdim=True)]
    samples = {
        "where": [call(mask), call(mask, 2.0, 0.0), call(mask, x(), x()), call(x(), mask, x())],
        "matmul": [call(x(2, 3, 4, 5), x(2, 3, 5, 4)), call(x(2, 3, 5, 5), x(2, 3, 5, 2))],
        "linear": [call(x(2, 3, 4), x(5, 4)), call(x(2, 3, 4), x(5, 4), x(5))],
        "einsum": [
            call("bij->bi", x(2, 3, 4)),
            call("bij,bjk->bik", x(2, 3, 4), x(2, 4, 5)),
            call("bij,bjk,bkl->bil", x(2, 3, 4), x(2, 4, 5), x(2, 5, 3)),
        ],
        "reshape": [call(x(), (2, -1)), call(x(), (-1,)), call(x(), (-1, 20))],
        "reshape_as": [call(x(), x(2, 60))],
        "flatten": [call(x()), call(x(), 1), call(x(), 0)],
        "view": [call(x(), (2, -1))],
        "squeeze": [call(x(2, 1, 3, 4)), call(x(2, 1, 3, 4), 1)],
        "contiguous": [call(x())],
        "repeat": [call(x(), (2, 1, 1, 1))],
        "chunk": [call(x(), 2, -1)],
        "split": [call(x(), 2, -1), call(x(), [2, 3], -1)],
        "unsafe_split_with_sizes": [call(x(), [2, 3], -1)],
        "norm": norms,
        "vector_norm": norms,
        "matrix_norm": [call(x()), call(x(), "fro"), call(x(), "nuc"), call(x(), 2), call(x(), 1)],
        "kron": [call(x(3, 4), x(4, 3))],
        "normalize": [call(x()), call(x(), 1), call(x(), dim=-1)],
        "pow": [call(x(), x()), call(x(), 2), call(2, x())],
        "max": [*reduction, call(x(), x())],
        "min": [*reduction, call(x(), x())],
        "std": reduction,
        "var": reduction,
        "prod": reduction,
        "clamp": [call(x(), 0.2, 0.8), call(x(), min=0.2), call(x(), max=0.8), call(x(), x(), x())],
        "pad": [call(x(), (1, 1, 1, 1)), *(call(x(), (1, 1, 1, 1), m) for m in ("reflect", "replicate", "circular"))],
        "embedding": [call(index(2, 3), x(4, 5)), call(index(2, 3), x(4, 5), max_norm=0.1)],
        "scaled_dot_product_attention": [
            call(x(), x(), x(), attn_mask=bias, dropout_p=p) for bias in (None, x(4, 4) > 0) for p in (0.0, 0.5)
        ],
        "affine_grid": [call(x(2, 2, 3), [2, 3, 4, 5], align_corners=False)],
        "fold": [call(x(2, 12, 12), (4, 5), 2)],
        "lp_pool1d": [call(x(2, 3, 4), 2, 2)],
        "lp_pool2d": [call(x(), 2, 2)],
        "lp_pool3d": [call(x(2, 2, 4, 4, 4), 2, 2)],
        "conv_tbc": [call(x(4, 2, 3), x(2, 3, 4), x(4))],
        "convolution": [call(x(), x(2, 3, 2, 2), x(2), [1, 1], [0, 0], [1, 1], False, [0, 0], 1)],
        "fake_quantize_per_tensor_affine": [call(x(), 0.1, 0, 0, 255)],
        "fake_quantize_per_channel_affine": [call(x(), x(3), index(3).int(), 1, 0, 255)],
        "gru_cell": [call(x(2, 3), x(2, 4), x(12, 3), x(12, 4))],
        "lstm_cell": [call(x(2, 3), (x(2, 4), x(2, 4)), x(16, 3), x(16, 4))],
        "fill_diagonal_": [call(x(3, 3), 1.0)],
        "index_put": [call(x(3, 4), (index(2),), x(2, 4)), call(x(3, 4), (index(2),), x(2, 4), True)],
        "sparse_coo_tensor": [call(index(2, 3), x(3), (2, 2))],
        "constant_": [call(x(), 1.0)],
        "sparse_": [call(x(3, 3), 0.5)],
        "resize_": [call(x(), (2, 60))],
        "cross_entropy": [call(x(2, 3), x(2, 3), weight) for weight in (None, x(3))],
        "adaptive_avg_pool1d": [call(x(2, 3, 4), size) for size in (1, 2, (2,))],
        "adaptive_avg_pool2d": [call(x(), size) for size in (1, 2, (2, 2))],
        "adaptive_avg_pool3d": [call(x(2, 3, 4, 4, 4), size) for size in (1, 2, (2, 2, 2))],
        "full": [call((2, 3), 1.0)],
        "randint": [call(3, (2, 3)), call(1, 3, (2, 3))],
        "randperm": [call(3)],
        "arange": [call(3), call(1, 3)],
    }
    samples |= dict.fromkeys(["zeros", "ones", "empty", "rand", "randn"], factory)
    samples |= dict.fromkeys(
        ["dropout", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout", "feature_dropout"], dropout
    )
    samples["dropout1d"] = [call(x(2, 3, 4), *args[1:]) for args, _ in dropout]
    for rank in (1, 2, 3):
        volume = x(2, 3, *[4] * rank)
        pools = [call(volume, 2), call(volume, 2, return_indices=True)]
        samples[f"max_pool{rank}d"] = samples[f"adaptive_max_pool{rank}d"] = pools
    samples |= {f"atleast_{rank}d": [call(x()), call(x(), x())] for rank in (1, 2, 3)}
    samples["clip"] = samples["clamp"]
    return samples


def layer_samples() -> dict[str, list[tuple[Sample, Sample]]]:
    """By class name: the arguments of the constructor, and of forward. These replace module_db's samples."""
    volumes = {"1d": x(2, 3, 4), "2d": x(), "3d": x(2, 3, 4, 4, 4)}
    triplet = [(call(), call(x(2, 3), x(2, 3), x(2, 3)))]
    samples = {
        "AdaptiveLogSoftmaxWithLoss": [(call(8, 6, [1]), call(x(4, 8), index(4)))],
        "ChannelShuffle": [(call(3), call(x()))],
        "CosineSimilarity": [(call(), call(x(), x()))],
        "CrossEntropyLoss": [(call(weight), call(x(2, 3), x(2, 3))) for weight in (None, x(3))],
        "FractionalMaxPool2d": [(call(2, 2), call(x()))],
        "FractionalMaxPool3d": [(call(2, 2), call(volumes["3d"]))],
        "GRU": [(call(4, 5), call(x(2, 3, 4), state)) for state in (None, x(1, 3, 5))],
        "RNN": [(call(4, 5), call(x(2, 3, 4), state)) for state in (None, x(1, 3, 5))],
        "LSTM": [(call(4, 5), call(x(3, 3, 4), state)) for state in (None, (x(1, 3, 5), x(1, 3, 5)))],
        "CrossMapLRN2d": [(call(3), call(x()))],
        "Embedding": [(call(4, 3, max_norm=norm), call(index(2, 3))) for norm in (None, 0.1)],
        "EmbeddingBag": [(call(4, 3, max_norm=norm), call(index(2, 3))) for norm in (None, 0.1)],
        "Flatten": [(call(), call(x()))],
        "Fold": [(call((4, 5), 2), call(x(2, 12, 12)))],
        "Hardsigmoid": [(call(), call(x()))],
        "Identity": [(call(), call(x()))],
        "LazyLinear": [(call(3), call(x(2, 3, 4)))],
        "Linear": [(call(4, 3), call(x(2, 3, 4)))],
        "PairwiseDistance": [(call(), call(x(), x()))],
        "PixelShuffle": [(call(2), call(x(2, 8, 2, 2)))],
        "PixelUnshuffle": [(call(2), call(x(2, 3, 4, 4)))],
        "RReLU": [(call(), call(x()))],
        "SyncBatchNorm": [(call(3), call(x()))],
        "TransformerDecoder": [(call(torch.nn.TransformerDecoderLayer(4, 2, 8), 1), call(x(2, 3, 4), x(2, 3, 4)))],
        "TripletMarginLoss": triplet,
        "TripletMarginWithDistanceLoss": triplet,
        "NLLLoss2d": [(call(), call(x(), index(2, 4, 5)))],
        "Unflatten": [(call(2, (2, 2)), call(x()))],
        "Unfold": [(call(2), call(x()))],
        "Upsample": [(call(scale_factor=2, mode=mode), call(x())) for mode in ("nearest", "bilinear")],
        "UpsamplingBilinear2d": [(call(scale_factor=2), call(x()))],
        "UpsamplingNearest2d": [(call(scale_factor=2), call(x()))],
    }
    for name in ("Dropout", "AlphaDropout", "FeatureAlphaDropout"):
        samples[name] = [(call(p), call(x())) for p in (0.0, 0.5)]
    for rank, (suffix, volume) in enumerate(volumes.items(), 1):
        samples[f"Dropout{suffix}"] = [(call(p), call(volume)) for p in (0.0, 0.5)]
        samples[f"LazyBatchNorm{suffix}"] = samples[f"LazyInstanceNorm{suffix}"] = [(call(), call(volume))]
        samples[f"MaxUnpool{suffix}"] = [(call(2), call(volume, index(*volume.shape)))]
        samples[f"AdaptiveAvgPool{suffix}"] = [(call(size), call(volume)) for size in (1, 2, (2,) * rank)]
        modes = ("zeros", "reflect", "replicate", "circular")
        samples[f"Conv{suffix}"] = [(call(3, 2, 3, padding=1, padding_mode=mode), call(volume)) for mode in modes]
    return samples
