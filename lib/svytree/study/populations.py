"""The dissertation's three populations, each with its true regression and its two designs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtri

from svytree.inputs import Floats, as_numbers, one_of, whole_number
from svytree.study.rstream import Random
from svytree.study.sampling import successive_sample

Columns = dict[str, Floats]
DESIGNS = ("PPX", "PPZ")
MOST_UNITS = 100_000_000
PERCENTILES = np.arange(5, 96) / 100


@dataclass(frozen=True)
class Population:
    """A model for predictors, a design variable z and a response y.

    Design PPX selects by the first predictor, which is ignorable for the regression of y on the
    predictors. Design PPZ selects by z, which is informative.

    Examples
    --------
    >>> from svytree.study import POPULATIONS
    >>> sample = POPULATIONS[1].sample(np.random.default_rng(0), "PPZ")
    >>> list(sample), len(sample)
    (['x', 'z', 'y', 'pi', 'w'], 100)
    >>> POPULATIONS[1].truth([0, 2])
    array([1., 3.])
    """

    model: Callable[[Random, int], Columns]
    regression: Callable[..., Floats]
    points: Columns
    size_of_x: Callable[[Floats], Floats]
    size_of_z: Callable[[Floats], Floats]

    @property
    def predictors(self) -> list[str]:
        """The names of the predictors."""
        return list(self.points)

    def draw(self, rng: Random, size: int = 1000) -> pd.DataFrame:
        """A new finite population of up to 100 million units: the predictors, z and y."""
        return pd.DataFrame(self.model(rng, whole_number(size, "size", 1, MOST_UNITS)))

    def truth(self, X: Any) -> Floats:
        """The population regression at the rows of a DataFrame (by name) or an array."""
        if isinstance(X, pd.DataFrame):
            columns = [X[name] for name in self.predictors]
        else:
            columns = list(np.atleast_2d(np.transpose(X)))
        if len(columns) != len(self.points):
            raise ValueError(f"X needs a column for each of {self.predictors}, not {len(columns)}.")
        return self.regression(*(as_numbers(column, "X", gaps=True) for column in columns))

    def grid(self) -> pd.DataFrame:
        """The points at which the tree study measures its errors."""
        return pd.DataFrame(self.points)

    def sizes(self, frame: pd.DataFrame | Columns, design: str) -> Floats:
        """Each unit's size under the design "PPX" or "PPZ"."""
        if one_of(design, ("ppx", "ppz"), "design") == "ppz":
            return self.size_of_z(as_numbers(frame["z"], "z"))
        return self.size_of_x(as_numbers(frame[self.predictors[0]], "x"))

    def select(self, units: Columns, rng: Random, design: str, n: int) -> Columns:
        """A successive sample of the given units, with pi = n size / total size and w = 1 / pi."""
        sizes = self.sizes(units, design)
        rows = successive_sample(sizes, n, rng)
        pi = n * sizes[rows] / sizes.sum()
        return {name: column[rows] for name, column in units.items()} | {"pi": pi, "w": 1 / pi}

    def sample(self, rng: Random, design: str, n: int = 100) -> pd.DataFrame:
        """A successive sample of `n` units from a new population of ten times as many."""
        units = self.model(rng, 10 * whole_number(n, "n", 1, MOST_UNITS // 10))
        return pd.DataFrame(self.select(units, rng, design, n))


def _first(rng: Random, size: int) -> Columns:
    z = 4 + 2 * rng.standard_normal(size)
    x = 4 + z / 2 + rng.standard_normal(size)
    return {"x": x, "z": z, "y": 1 + x + x * z + rng.standard_normal(size)}


def _second(rng: Random, size: int) -> Columns:
    gamma = -np.log((1 - rng.random(size)) * (1 - rng.random(size)))  # two exponentials added
    x = 20 + 100 * gamma
    z = (rng.random(size) < 0.4).astype(float)
    noise = 3 * np.sqrt(x) * rng.standard_normal(size)
    return {"x": x, "z": z, "y": 30 + x + 0.0005 * z * x**2 + noise}


def _third(rng: Random, size: int) -> Columns:
    z = 4 + 2 * rng.standard_normal(size)
    x1 = 4 + z / 2 + rng.standard_normal(size)
    x2 = 4 + z + rng.standard_normal(size)
    y = 1 + x1 + x2 + x1 * x2 + (x1 + x2) * z + rng.standard_normal(size)
    return {"x1": x1, "x2": x2, "z": z, "y": y}


def _above_least(values: Floats) -> Floats:
    return values - values.min() + 0.1


POPULATIONS = {
    1: Population(
        _first,
        regression=lambda x: 1 - x + x**2,
        points={"x": 6 + 2**0.5 * ndtri(PERCENTILES)},
        size_of_x=_above_least,
        size_of_z=_above_least,
    ),
    2: Population(
        _second,
        regression=lambda x: 30 + x + 0.0002 * x**2,
        points={"x": 20 + 100 * gammaincinv(2, PERCENTILES)},
        size_of_x=np.copy,
        size_of_z=lambda z: z + 0.5,
    ),
    3: Population(
        _third,
        regression=lambda x1, x2: 1 + x1 + x2 + x1 * x2 + (x1 + x2) * (x1 + 2 * x2 - 10) / 3,
        points={
            "x1": np.repeat(6 + 2**0.5 * ndtri(PERCENTILES[::10]), 10),
            "x2": np.tile(8 + 5**0.5 * ndtri(PERCENTILES[::10]), 10),
        },
        size_of_x=_above_least,
        size_of_z=_above_least,
    ),
}
