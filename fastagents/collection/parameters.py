"""Turns an environment parameter into the side-channel data that a pool sends to its players."""

from fastagents.config.options import ConstantSampler, GaussianSampler, MultiRangeSampler, Sampler, UniformSampler
from fastagents_comms.side_channels import Distribution, constant_parameter, sampled_parameter


def parameter_frame(name: str, sampler: Sampler) -> bytes:
    match sampler:
        case ConstantSampler():
            return constant_parameter(name, sampler.value)
        case UniformSampler():
            return sampled_parameter(name, sampler.seed, Distribution.UNIFORM, (sampler.min_value, sampler.max_value))
        case GaussianSampler():
            return sampled_parameter(name, sampler.seed, Distribution.GAUSSIAN, (sampler.mean, sampler.st_dev))
        case MultiRangeSampler():
            bounds = [bound for interval in sampler.intervals for bound in interval]
            return sampled_parameter(name, sampler.seed, Distribution.MULTI_RANGE, bounds)
