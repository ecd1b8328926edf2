"""Under-samplers: keep every churner, and draw stayers at random or in balance."""

from churnflow.sampling.balanced import cube
from churnflow.sampling.samplers import CubeSampler, UnderSampler

__all__ = ["CubeSampler", "UnderSampler", "cube"]
