"""Bounds for quantities that are measured by sampling, worked out from the number of samples.

A correct profiler falls outside one of them less than once in a million runs. A timer's samples
are more even than the independent draws that are assumed here, so the bounds err on the wide side.
"""

import math
from statistics import NormalDist

import pytest

FALSE_ALARM = 1e-6
DEVIATIONS = NormalDist().inv_cdf(1 - FALSE_ALARM / 2)


def max_count(share, samples):
    """The most of so many samples that chance puts into something with that true share."""
    if share in (0, 1):
        return samples * share
    tail = 0
    for count in range(samples, 0, -1):
        ways = math.lgamma(samples + 1) - math.lgamma(count + 1) - math.lgamma(samples - count + 1)
        tail += math.exp(ways + count * math.log(share) + (samples - count) * math.log1p(-share))
        if tail > FALSE_ALARM:
            return count
    return 0


def min_count(share, samples):
    return samples - max_count(1 - share, samples)


def approx_share(share, samples):
    """Equals any share of so many samples that chance can make of that true share."""
    return pytest.approx(share, abs=DEVIATIONS * math.sqrt(share * (1 - share) / samples))


def approx_total(total, samples):
    """Equals any estimate of that true total, such as a CPU time, from so many samples."""
    return pytest.approx(total, rel=DEVIATIONS / math.sqrt(samples))
