"""Run the replicates of a simulation, here or on a cluster, and average them."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

from svytree.inputs import Floats, whole_number

MOST_REPLICATES = 100_000
BATCH = 20  # replicates sent to a worker at once: one alone is too quick to be worth sending


def check_replicates(replicates: int) -> int:
    """At least two, for a standard error, and few enough to finish."""
    return whole_number(replicates, "replicates", 2, MOST_REPLICATES)


def run(
    task: Callable[[Any], Any], inputs: Iterable, total: int, n_jobs: int | None, progress: bool
) -> Floats:
    """Stack ``task(input)`` for each of `total` inputs, which are taken as they are needed."""
    remaining = iter(inputs)
    batches = iter(lambda: list(islice(remaining, BATCH)), [])
    workers = Parallel(n_jobs, prefer="threads", return_as="generator")
    results = []
    with tqdm(total=total, unit="replicate", disable=not progress, leave=False) as bar:
        for done in workers(delayed(_run_batch)(task, batch) for batch in batches):
            results.append(done)
            bar.update(len(done))
    return np.concatenate(results)


def _run_batch(task: Callable[[Any], Any], batch: list) -> Floats:
    return np.array([task(one) for one in batch])


def replicate(
    task: Callable[[np.random.Generator], Any],
    replicates: int,
    seed: int,
    *,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Floats:
    """Call ``task(rng)`` many times, each with a random generator of its own.

    Parameters
    ----------
    task : callable
        Returns a number, or an array whose shape is always the same.
    replicates : int
        From 2 to 100,000.
    seed : int
        From 0 to 2³² − 1. The results depend on it and not on the workers.
    n_jobs : int, optional
        Threads, or -1 for one per core. By default one, or whatever an enclosing
        ``joblib.parallel_config`` says: ``parallel_config(backend="dask")`` uses a Dask cluster.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    numpy.ndarray
        The results, with replicates along the first axis.

    Examples
    --------
    >>> replicate(lambda rng: rng.random(2), 5, seed=1, progress=False).shape
    (5, 2)
    """
    replicates, seed = check_replicates(replicates), whole_number(seed, "seed", 0, 2**32 - 1)
    seeds = (np.random.SeedSequence(seed, spawn_key=(number,)) for number in range(replicates))
    return run(lambda own: task(np.random.default_rng(own)), seeds, replicates, n_jobs, progress)


def select(results: pd.DataFrame, **levels: Any) -> pd.DataFrame:
    """The columns of per-replicate results whose keys have the given value, or one of a list."""
    keep = np.ones(results.shape[1], dtype=bool)
    for key, wanted in levels.items():
        present = results.columns.get_level_values(key)
        keep &= present.isin(wanted if isinstance(wanted, list) else [wanted])
    if not keep.any():
        raise ValueError(f"No cell has {levels}.")
    return results.loc[:, keep]


def summarise(results: pd.DataFrame, by: list[str] | None = None) -> pd.DataFrame:
    """The mean over replicates (`value`) and its Monte Carlo standard error (`mc_se`).

    Parameters
    ----------
    results : pandas.DataFrame
        A row per replicate and a column per cell, labelled by the cell's keys.
    by : list of str, optional
        Keys to keep. Cells that share them are first averaged within each replicate, so that the
        standard error allows for their coming from the same samples.

    Examples
    --------
    >>> summarise(pd.DataFrame({"ARV": [1, 3]}).rename_axis(columns="method"))
      method  value  mc_se
    0    ARV    2.0    1.0
    """
    cells = results.T if by is None else results.T.groupby(by, sort=False).mean()
    values = cells.to_numpy()
    mc_se = values.std(axis=1, ddof=1) / np.sqrt(len(results))
    return pd.DataFrame({"value": values.mean(axis=1), "mc_se": mc_se}, cells.index).reset_index()
