"""Random streams, named by their task so that results do not depend on the order of work."""

import zlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Stream:
    seed: int
    path: tuple[int, ...] = ()

    def child(self, *names: str | int) -> "Stream":
        steps = (zlib.crc32(name.encode()) if isinstance(name, str) else name for name in names)
        return Stream(self.seed, (*self.path, *steps))

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=self.path))
