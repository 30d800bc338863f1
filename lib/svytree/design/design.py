"""The description of a sample that every estimator in the package takes."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svytree.design.domains import domain_table
from svytree.design.regression import Regression, regress
from svytree.design.replicates import as_replicates, hidden_clusters
from svytree.design.units import LONELY_RULES, Units, nest, renumber
from svytree.design.variance import (
    SMALL,
    Spread,
    add_up,
    between_psus,
    between_replicates,
    dense,
    one_per_row,
)
from svytree.inputs import (
    Flags,
    Floats,
    Ints,
    as_series,
    as_weights,
    one_of,
    same_rows,
    whole_number,
)


class Design:
    """How a sample was drawn: its weights, strata and primary sampling units (PSUs).

    Variances come from the spread of PSU totals within strata, as in R's ``survey``, or from
    replicate weights. Later stages of sampling and calibration are not modelled, except through
    replicate weights that reflect them.

    Parameters
    ----------
    weights : array-like
        One per row; finite and not negative. A row of weight zero is in no estimate, but its PSU
        still counts in variances.
    strata, psu : array-like, optional
        Labels of any type. A PSU label reused in another stratum is another PSU. Without `psu`
        each row is its own PSU.
    fpc : array-like or float, optional
        The number of PSUs in the population of each row's stratum, or the fraction of them
        sampled. Without it PSUs count as drawn with replacement.
    lonely_psu : {"fail", "adjust", "average", "remove", "certainty"}
        What a stratum with one PSU adds to a variance: an error, its squared total, the average
        of the other strata, or (the last two) nothing.
    replicate_weights : array-like of shape (rows, replicates), optional
        Full weights, not multipliers; at most 20,000 columns. If `psu` is not given too, rows
        that every replicate drops or keeps together are taken as a PSU. Where the weights show
        no such pattern, estimates still work, but folds and resampling ask for `psu`.
    replicate_scale : float or array-like
        Required with replicate weights. The variance is the sum over replicates of
        scale × (replicate's estimate − full sample's estimate)².

    Examples
    --------
    >>> design = Design([1] * 8, strata=list("aaaabbbb"), psu=[1, 1, 2, 2] * 2)
    >>> design
    Design(8 rows, 4 PSUs, 2 strata)
    >>> design.mean([1, 2, 3, 5, 8, 13, 21, 34])[["estimate", "se"]].round(3)
         estimate     se
    all    10.875  4.296
    """

    replicate_weights: Floats | None = None
    replicate_scale: Floats
    _clusters_unknown = False

    def __init__(
        self,
        weights: Any,
        strata: Any = None,
        psu: Any = None,
        *,
        fpc: Any = None,
        lonely_psu: str = "fail",
        replicate_weights: Any = None,
        replicate_scale: Any = None,
    ) -> None:
        self.weights = as_weights(weights).copy()
        self.lonely_psu = one_of(lonely_psu, LONELY_RULES, "lonely_psu")
        self.index = same_rows(
            weights=weights,
            strata=strata,
            psu=psu,
            fpc=None if fpc is None or np.isscalar(fpc) else fpc,
            replicate_weights=replicate_weights,
        )
        if replicate_weights is not None:
            if fpc is not None:
                raise ValueError("With replicate weights, put the fpc into replicate_scale.")
            self.replicate_weights, self.replicate_scale = as_replicates(
                replicate_weights, replicate_scale, self.weights
            )
            if psu is None:
                psu = hidden_clusters(self.replicate_weights, self.weights)
                self._clusters_unknown = psu is None
        elif replicate_scale is not None:
            raise ValueError("replicate_scale was given without replicate_weights.")
        self.clustered = psu is not None
        if self.clustered or strata is not None or fpc is not None:
            self._units = nest(len(self), strata, psu, fpc)

    def __len__(self) -> int:
        return self.weights.size

    def __repr__(self) -> str:
        parts = [f"{len(self):,} rows"]
        if self.clustered:
            parts.append(f"{self.psu_strata.size:,} PSUs")
        if self._units.names.size > 1:
            parts.append(f"{self._units.names.size:,} strata")
        if self.replicate_weights is not None:
            parts.append(f"{self.replicate_scale.size:,} replicates")
        return f"Design({', '.join(parts)})"

    @cached_property
    def _units(self) -> Units:
        return nest(len(self), None, None, None)

    @property
    def psu_codes(self) -> Ints:
        """Each row's PSU, from 0. Given PSUs, the numbers do not depend on the order of rows."""
        return self._units.psu_codes

    @property
    def psu_strata(self) -> Ints:
        """Each PSU's stratum, from 0."""
        return self._units.psu_strata

    @property
    def sampled_psus(self) -> Ints:
        """For each stratum, the number of PSUs drawn, with those that a subset has emptied."""
        return self._units.sampled

    @property
    def sampling_fractions(self) -> Floats:
        """For each row, the fraction of its stratum's PSUs that were sampled; 0 without `fpc`."""
        return self._units.fractions[self.psu_strata][self.psu_codes]

    @cached_property
    def df(self) -> int:
        """Degrees of freedom: PSUs less strata, or the rank of the replicate weights less one."""
        if self.replicate_weights is not None:
            factors = self._replicate_factors
            return int(np.linalg.matrix_rank(factors.T @ factors, rtol=1e-10, hermitian=True)) - 1
        return self.psu_strata.size - self._units.sampled.size

    def domain_df(self, psus: Any) -> Any:
        """Degrees of freedom for a domain found in so many PSUs, at most the whole sample's."""
        sampled = self._units.sampled
        centred = np.sum(sampled > 1) if self.lonely_psu == "adjust" else sampled.size
        whole = sampled.sum() - centred if self.replicate_weights is None else self.df
        return np.clip(psus - 1, 0, whole)

    def subset(self, keep: Any) -> "Design":
        """The design of the rows where `keep` is true, for use with those rows' data.

        The subset is a domain: PSUs that lose all their rows still count in variances.
        """
        same_rows(design=self, keep=keep)
        flags = as_series(keep, "keep")
        if flags.dtype.kind != "b" or flags.hasnans:
            raise ValueError("keep must be True or False in every row.")
        keep = flags.to_numpy(dtype=bool)
        if not self.weights[keep].any():
            raise ValueError("The subset keeps no row that has any weight.")
        part = Design(self.weights[keep], lonely_psu=self.lonely_psu)
        part.index = None if self.index is None else self.index[keep]
        part.clustered, part._clusters_unknown = self.clustered, self._clusters_unknown
        part._units = self._units.subset(keep)
        if self.replicate_weights is not None:
            part.replicate_weights = self.replicate_weights[keep]
            part.replicate_scale = self.replicate_scale
        return part

    def with_replacement(self) -> "Design":
        """This design without its finite population correction; certainty PSUs stay certain."""
        other, units = copy(self), self._units
        other._units = replace(units, fractions=units.fractions * (units.sampled == 1))
        return other

    # Estimates

    def mean(self, y: Any, by: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """Estimate the population mean of `y`, overall or in each domain.

        Parameters
        ----------
        y : array-like
            Rows where it is missing are left out as a domain, and counted.
        by : array-like or DataFrame, optional
            Labels of the domains. Rows with a missing label form a domain of their own.
        level : float
            The confidence level of the interval.

        Returns
        -------
        DataFrame
            A row per domain: `estimate`, `se`, the t interval from `lower` to `upper` on `df`
            degrees of freedom (the design's, but fewer than the domain's PSUs), the design
            effect `deff` against simple random sampling with replacement, the `rows` and `psus`
            used, the `population` they stand for, the count of `missing` responses, and a `note`
            that says why a standard error is NaN, as it is for a domain inside one PSU.

        Examples
        --------
        >>> Design([1, 3, 1, 1]).mean([2, 6, 1, 2], by=list("aabb")).estimate.tolist()
        [5.0, 1.5]
        """
        return domain_table(self, y, by, level, total=False)

    def total(self, y: Any, by: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """Estimate the population total of `y`; arguments and columns are those of `mean`.

        Examples
        --------
        >>> Design([10, 30]).total([2, 6]).estimate.item()
        200.0
        """
        return domain_table(self, y, by, level, total=True)

    def regression(self, X: Any, y: Any, *, level: float = 0.95) -> Regression:
        """Weighted least squares with an intercept and design-based standard errors.

        A date counts in days from the earliest, and a column of labels gets a term for each level
        but its first. Rows with no response are left out as a domain. No row is dropped for a
        missing predictor: the gaps of a column get a term of their own (use `subset` first for
        complete cases). A term that repeats earlier ones gets NaN. At most 1,000 terms, and a
        billion rows times terms.

        Examples
        --------
        >>> X = pd.DataFrame({"x": [0, 0, 1, 1]})
        >>> fit = Design([1, 2, 1, 2]).regression(X, [1, 4, 5, 8])
        >>> fit.table.estimate.round(6).to_dict()
        {'intercept': 3.0, 'x': 4.0}
        """
        return regress(self, X, y, level)

    # Variances

    def variance(self, scores: Any) -> Floats:
        """The variance of the total of weight * score, for each column of `scores`.

        `scores` has a row per row of the sample, and may be a SciPy sparse array. One
        dimension counts as one column.
        """
        return self._spread(scores).variance()

    def covariance(self, scores: Any) -> Floats:
        """The covariance matrix of the totals whose variances `variance` gives."""
        return self._spread(scores).covariance()

    def variance_of_psu_totals(self, totals: Any) -> Floats:
        """As `variance`, from weighted totals with a row per PSU."""
        totals = _as_matrix(totals, self.psu_strata.size)
        if self.replicate_weights is None:
            return between_psus(totals, self._units, self.lonely_psu).variance()
        deviations = (totals.T @ (self._replicate_factors - 1)).T
        return between_replicates(deviations, self.replicate_scale).variance()

    def psu_totals(self, scores: Any) -> Any:
        """The total of weight * score in each PSU, sparse if `scores` is."""
        scores = _as_matrix(scores, len(self))
        return add_up(scores, self.psu_codes, self.psu_strata.size, self.weights)

    def domain_totals(self, terms: Floats, domains: Ints, size: int) -> Any:
        """PSUs by domains: the plain sums of `terms`, sparse where most of them would be zero."""
        psus = self.psu_strata.size
        if psus * size <= max(4 * len(self), SMALL):
            cells = self.psu_codes * size + domains
            return np.bincount(cells, terms, psus * size).reshape(psus, size)
        if not self.clustered:
            return one_per_row(terms, domains, size)
        return sparse.csr_array((terms, (self.psu_codes, domains)), (psus, size))

    def _spread(self, scores: Any) -> Spread:
        if self.replicate_weights is None:
            return between_psus(self.psu_totals(scores), self._units, self.lonely_psu)
        columns = _as_matrix(scores, len(self)).T
        deviations = (columns @ self.replicate_weights).T - columns @ self.weights
        return between_replicates(deviations, self.replicate_scale)

    @cached_property
    def _replicate_factors(self) -> Floats:
        """What each replicate multiplies each PSU's weight by."""
        full = np.bincount(self.psu_codes, self.weights)[:, None]
        sums = dense(add_up(self.replicate_weights, self.psu_codes, full.size))
        return np.divide(sums, full, out=np.ones_like(sums), where=full > 0)

    # Dividing the sample

    def folds(self, k: int, rng: Any) -> Ints:
        """Each row's fold, from 0: PSUs are dealt whole, like cards, one stratum after another.

        With fewer than `k` PSUs each is a fold. `rng` is a NumPy generator or a seed.
        """
        k, rng = whole_number(k, "The number of folds", 2, 10**9), np.random.default_rng(rng)
        strata = self._known_psu_strata()
        if strata.size < 2:
            raise ValueError("A sample inside one PSU cannot be divided into folds.")
        deck = rng.permutation(strata.size)
        if strata.any():
            turns = rng.permutation(strata.max() + 1).astype(np.min_scalar_type(strata.max()))
            deck = deck[np.argsort(turns[strata[deck]], kind="stable")]
        folds = np.empty_like(deck)
        folds[deck] = np.arange(deck.size) % k
        return folds[self.psu_codes]

    def halves(self, rng: Any) -> Flags:
        """Flag the rows of a random half of the PSUs in each stratum."""
        return self.folds(2, rng) == 0

    def resample(self, rng: Any) -> Floats:
        """A bootstrap multiplier for each row's weight; zero marks the rows left out.

        From a stratum's m PSUs, m - 1 are drawn with replacement and scaled up by m / (m - 1),
        so that totals vary as much as the design says. Strata with one PSU are pooled.
        """
        strata = self._known_psu_strata()
        sizes = np.bincount(strata)
        if sizes.min() == 1:
            pooled = np.where(sizes[strata] == 1, sizes.argmin(), strata)
            strata, _ = renumber(pooled, sizes.size)
            sizes = np.bincount(strata)
        draws = np.maximum(sizes - 1, 1)
        starts = np.repeat(np.cumsum(sizes) - sizes, draws)
        offsets = np.random.default_rng(rng).random(starts.size) * np.repeat(sizes, draws)
        drawn = np.argsort(strata, kind="stable")[starts + offsets.astype(np.intp)]
        multipliers = np.bincount(drawn, minlength=strata.size) * (sizes / draws)[strata]
        return multipliers[self.psu_codes]

    def _known_psu_strata(self) -> Ints:
        if self._clusters_unknown:
            raise ValueError(
                "These replicate weights do not show which rows were sampled together, and "
                "dividing the sample by row would leak clusters. Give Design psu= as well: the "
                "largest cluster you can identify, or the row numbers if there are none."
            )
        return self.psu_strata


def _as_matrix(values: Any, rows: int) -> Any:
    matrix = sparse.csr_array(values) if sparse.issparse(values) else np.asarray(values, float)
    if matrix.shape[0] != rows:
        raise ValueError(f"Lengths differ: expected {rows:,} rows but got {matrix.shape[0]:,}.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def as_design(design: Design | None, weights: Any = None, **columns: Any) -> Design:
    """The design a caller meant by `design`, `weights` or neither, checked against `columns`."""
    if design is None:
        same_rows(**columns, weights=weights)
        if weights is None:
            what, first = next(iter(columns.items()))
            if len(first) == 0:
                raise ValueError(f"{what} has no rows.")
            weights = np.ones(len(first))
        return Design(weights)
    if not isinstance(design, Design):
        raise TypeError(f"design must be a Design, not {type(design).__name__}: try Design(w).")
    if weights is not None:
        raise ValueError("Give a design or weights, not both: the design has its own weights.")
    same_rows(**columns, design=design)
    return design
