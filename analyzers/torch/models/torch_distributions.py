"""Models of torch.distributions. `sample` has no graph, and `rsample` and `log_prob` have.

The commonest families compute as the real ones do, and so save the same tensors. The others save nothing here.
"""

from typing import Any

import intrinsics
import torch

_NotModelled: Any = intrinsics.unknown()


class Distribution(_NotModelled):
    set_default_validate_args = intrinsics.native("torch.distributions.Distribution.set_default_validate_args")

    def __init__(self, *args: Any, **options: Any) -> None:
        pass

    def sample(self, *shape: Any, **options: Any) -> Any:
        with torch.no_grad():
            return self.rsample(*shape)


class _Family(Distribution):
    _name = ""

    def __init__(self, *args: Any, validate_args: Any = None, **named: Any) -> None:
        self._given = intrinsics.map_tensors(intrinsics.operand, [*args, *named.values()])
        intrinsics.validate(self._name, validate_args, *self._given)

    def sample(self, *shape: Any, **options: Any) -> Any:
        with torch.no_grad():
            return _Family.rsample(self)

    def rsample(self, *shape: Any, **options: Any) -> Any:
        return intrinsics.derive(*self._given)

    def log_prob(self, value: Any) -> Any:
        return intrinsics.derive(*self._given, value)

    entropy = rsample
    cdf = icdf = log_prob


def _family(name: str) -> Any:
    class Family(_Family):
        _name = name

    return Family


Bernoulli = _family("Bernoulli")
Beta = _family("Beta")
Binomial = _family("Binomial")
Cauchy = _family("Cauchy")
Dirichlet = _family("Dirichlet")
Exponential = _family("Exponential")
Gamma = _family("Gamma")
Geometric = _family("Geometric")
Gumbel = _family("Gumbel")
Laplace = _family("Laplace")
LogNormal = _family("LogNormal")
LowRankMultivariateNormal = _family("LowRankMultivariateNormal")
Multinomial = _family("Multinomial")
MultivariateNormal = _family("MultivariateNormal")
NegativeBinomial = _family("NegativeBinomial")
OneHotCategorical = _family("OneHotCategorical")
Poisson = _family("Poisson")
RelaxedBernoulli = _family("RelaxedBernoulli")
RelaxedOneHotCategorical = _family("RelaxedOneHotCategorical")
StudentT = _family("StudentT")
Uniform = _family("Uniform")


class Normal(_Family):
    def __init__(self, loc: Any, scale: Any, validate_args: Any = None) -> None:
        intrinsics.validate("Normal", validate_args, loc, scale)
        self.loc, self.scale = self._given = [intrinsics.operand(loc), intrinsics.operand(scale)]

    mean = mode = property(lambda self: self.loc)
    stddev = property(lambda self: self.scale)
    variance = property(lambda self: self.scale.pow(2))

    def rsample(self, *shape: Any, **options: Any) -> Any:
        return intrinsics.derive(self.loc, self.scale * torch.empty_like(self.scale))

    def log_prob(self, value: Any) -> Any:
        return intrinsics.derive(intrinsics.derive(self.loc, value) ** 2, self.scale.log())

    def entropy(self, *shape: Any, **options: Any) -> Any:
        return intrinsics.derive(self.scale.log())


class Categorical(_Family):
    def __init__(self, probs: Any = None, logits: Any = None, validate_args: Any = None) -> None:
        intrinsics.validate("Categorical", validate_args, probs, logits)
        if intrinsics.usually(probs, ()) is None:
            logits = intrinsics.operand(logits)
            self.logits = logits - logits.logsumexp(-1, keepdim=True)
        else:
            probs = intrinsics.operand(probs)
            self.logits = (probs / probs.sum(-1, keepdim=True)).log()
        self._given = [self.logits]

    probs = property(lambda self: self.logits.softmax(-1))

    def sample(self, *shape: Any, **options: Any) -> Any:
        return self.logits.argmax(-1)

    def log_prob(self, value: Any) -> Any:
        return self.logits.gather(-1, intrinsics.operand(value).long())


class Independent(Distribution):
    def __init__(self, base_distribution: Any, *args: Any, **options: Any) -> None:
        self.base_dist = base_distribution

    def sample(self, *shape: Any, **options: Any) -> Any:
        return self.base_dist.sample(*shape)

    def rsample(self, *shape: Any, **options: Any) -> Any:
        return self.base_dist.rsample(*shape)

    def log_prob(self, value: Any) -> Any:
        return intrinsics.derive(self.base_dist.log_prob(value))

    def entropy(self) -> Any:
        return intrinsics.derive(self.base_dist.entropy())


class TransformedDistribution(Distribution):
    """Its transforms are not followed."""

    def __init__(self, base_distribution: Any, *args: Any, **options: Any) -> None:
        self.base_dist = base_distribution

    def rsample(self, *shape: Any, **options: Any) -> Any:
        return intrinsics.derive(self.base_dist.rsample(*shape))

    def log_prob(self, value: Any) -> Any:
        return intrinsics.derive(self.base_dist.log_prob(intrinsics.derive(value)))


def kl_divergence(p: Any, q: Any) -> Any:
    return intrinsics.derive(p.rsample(), q.rsample())
