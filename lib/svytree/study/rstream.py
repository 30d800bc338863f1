"""R's default random stream, which lets the samples of 2006 be drawn again."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from svytree.inputs import Floats, whole_number


class RStream:
    """The numbers that R's ``runif`` and ``rnorm`` give after ``set.seed(seed)``.

    It stands in for a NumPy generator wherever only `random` and `standard_normal` are needed.
    R and NumPy share the Mersenne Twister, and differ in how they seed it and read its output.

    Parameters
    ----------
    seed : int
        From 0 to 2³² − 1.

    Examples
    --------
    >>> RStream(123).random(3).round(7)
    array([0.2875775, 0.7883051, 0.4089769])
    """

    def __init__(self, seed: int) -> None:
        word, words = whole_number(seed, "seed", 0, 2**32 - 1), []
        for _ in range(51 + 624):
            word = (69069 * word + 1) % 2**32
            words.append(word)
        self._bits = np.random.MT19937(0)
        state: Any = {"key": np.array(words[51:], dtype=np.uint32), "pos": 624}
        self._bits.state = {"bit_generator": "MT19937", "state": state}
        self.used = 0  # uniforms drawn so far

    def random(self, size: int) -> Floats:
        """Uniform draws strictly between 0 and 1."""
        self.used += size
        return np.maximum(self._bits.random_raw(size), 0.5) / 2**32

    def standard_normal(self, size: int) -> Floats:
        """Normal draws by inversion; each takes two uniforms, to reach further into the tails."""
        uniform = self.random(2 * size)
        return ndtri((np.floor(2**27 * uniform[::2]) + uniform[1::2]) / 2**27)

    def skip(self, uniforms: int) -> None:
        """Move on as if this many uniforms had been drawn."""
        self.used += uniforms
        self._bits.random_raw(uniforms, output=False)


Random = np.random.Generator | RStream
