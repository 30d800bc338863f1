"""Who was sampled with whom: primary sampling units (PSUs) nested in strata."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svytree.inputs import Flags, Floats, Ints, as_labels, as_numbers, describe

LONELY_RULES = ("fail", "adjust", "average", "remove", "certainty")
ONE_STRATUM = pd.Index(["(whole sample)"])


@dataclass(frozen=True)
class Units:
    """The PSUs that hold rows, numbered stratum by stratum when rows are clustered."""

    psu_codes: Ints  # row -> PSU
    psu_strata: Ints  # PSU -> stratum
    names: pd.Index  # of the strata
    sampled: Ints  # PSUs drawn in each stratum, counting those that a subset has emptied
    fractions: Floats  # of each stratum's PSUs that were drawn; 0 means with replacement

    def subset(self, keep: Flags) -> "Units":
        """The units of some rows, remembering how many PSUs were drawn."""
        psu_codes, psus = renumber(self.psu_codes[keep], self.psu_strata.size)
        psu_strata, strata = renumber(self.psu_strata[psus], self.sampled.size)
        return Units(
            psu_codes, psu_strata, self.names[strata], self.sampled[strata], self.fractions[strata]
        )

    def factors(self, lonely_psu: str) -> Floats:
        """Each stratum's multiplier of its sum of squares: (1 - f) m / (m - 1) for m PSUs."""
        factors = (1 - self.fractions) * self.sampled / np.maximum(self.sampled - 1, 1)
        lonely = (self.sampled == 1) & (self.fractions < 1)
        if not lonely.any() or lonely_psu == "adjust":
            return factors
        if lonely_psu == "fail":
            first, *others = self.names[lonely]
            also = f" (like {len(others):,} more)" if others else ""
            raise ValueError(
                f"Stratum {first} has only one PSU{also}, so its variance "
                "cannot be estimated. Merge it with a similar stratum, or give Design "
                "lonely_psu='adjust' (cautious), 'average', 'remove' or 'certainty'."
            )
        if lonely_psu == "average":
            factors *= 1 / (1 - lonely.mean()) if not lonely.all() else np.nan
        return factors * ~lonely


def renumber(codes: Ints, size: int) -> tuple[Ints, Flags]:
    """Close the gaps in codes that run below `size`, and flag the codes in use."""
    used = np.zeros(size, dtype=bool)
    used[codes] = True
    return (np.cumsum(used) - 1)[codes], used


def nest(rows: int, strata: Any, psu: Any, fpc: Any) -> Units:
    """Number the PSUs, so that a label reused in another stratum is another PSU."""
    row_strata: Ints = np.zeros(rows, dtype=np.intp)
    names = ONE_STRATUM
    if strata is not None:
        row_strata, names = as_labels(strata, "strata")
    psu_codes: Ints = np.arange(rows)
    psu_strata = row_strata
    if psu is not None:
        labels, levels = as_labels(psu, "psu")
        psu_codes, pairs = pd.factorize(row_strata * levels.size + labels, sort=True)
        psu_strata = pairs // levels.size
    sampled = np.bincount(psu_strata)
    fractions = np.zeros(names.size) if fpc is None else _fractions(fpc, row_strata, names, sampled)
    return Units(psu_codes, psu_strata, names, sampled, fractions)


def _fractions(fpc: Any, row_strata: Ints, names: pd.Index, sampled: Ints) -> Floats:
    """Sampling fractions by stratum, from fractions or population counts of PSUs by row."""
    by_row = as_numbers([fpc] if np.isscalar(fpc) else fpc, "fpc")
    values = np.empty(names.size)
    values[row_strata] = by_row
    varies = row_strata[values[row_strata] != by_row]
    if varies.size:
        raise ValueError(
            f"{describe(fpc, 'fpc')} varies within stratum {names[varies[0]]}. "
            "Give the first stage's correction only."
        )
    are_counts = values.max() > 1
    too_small = values < (sampled if are_counts else 0)
    if too_small.any():
        h = too_small.argmax()
        raise ValueError(
            f"{describe(fpc, 'fpc')} is {values[h]:g} in stratum {names[h]}, where "
            f"{sampled[h]:,} PSUs were sampled. Give population counts of PSUs throughout, "
            "or sampling fractions throughout."
        )
    return sampled / values if are_counts else values
