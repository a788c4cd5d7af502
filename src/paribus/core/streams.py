"""Random streams, named by their task so that results do not depend on the order of work."""

import zlib
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.cached import cached_property
from paribus.core.compiled import kernel


@dataclass(frozen=True)
class Stream:
    seed: int
    path: tuple[int, ...] = ()

    def child(self, *names: str | int) -> "Stream":
        steps = (zlib.crc32(name.encode()) if isinstance(name, str) else name for name in names)
        return Stream(self.seed, (*self.path, *steps))

    @cached_property
    def _sequence(self) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=self.path)

    def generator(self) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64(self._sequence))


@kernel
def tally(uniform: Floats) -> Floats:
    """From a row of uniform numbers for each resample, how often it draws each of as many units."""
    resamples, units = uniform.shape
    times = np.zeros((resamples, units))
    for resample in range(resamples):
        for place in range(units):
            times[resample, np.uint32(uniform[resample, place] * units)] += 1
    return times
