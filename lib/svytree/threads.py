"""Share independent jobs between threads."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from joblib import Parallel, delayed

Result = TypeVar("Result")


def in_threads(job: Callable[[int], Result], count: int, n_jobs: int | None) -> Iterator[Result]:
    """`job(0)`, `job(1)`, ... in order."""
    if n_jobs is None:  # on a small sample, joblib would cost more than the trees
        return map(job, range(count))
    workers = Parallel(n_jobs, require="sharedmem", return_as="generator")
    return workers(map(delayed(job), range(count)))
