"""Figures with a limit in place of a peer: waiting times, memory, growth, and a second core."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from data import PNAD_PREDICTORS, clusters, earners, sample
from harness import Call, Missing, interleave

from svytree import Design, SurveyForest, SurveyTree
from svytree.study import kernel_study, tree_study

FIRST_CALL = """
import numpy as np
from svytree import SurveyTree
X = np.random.default_rng(0).random((1000, 3))
SurveyTree().fit(X, X[:, 0]).predict(X)
"""
# Linux alone can reset a process's peak memory, so that making the data is not counted.
PEAK_MEMORY = """
import re, sys, time
import numpy as np
from data import sample
from svytree import SurveyTree
def memory(name):
    return 1024 * int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
X, y, w = sample(sys.argv[1], int(sys.argv[2]))
X, tree = np.ascontiguousarray(X), SurveyTree(prune=None)
tree.fit(X[:60_000], y[:60_000], w[:60_000])  # loads the compiled code
open("/proc/self/clear_refs", "w").write("5")
before, start = memory("VmRSS"), time.process_time()
tree.fit(X, y, w)
seconds = time.process_time() - start
print(seconds, 1 + (memory("VmHWM") - before) / (X.nbytes + y.nbytes + w.nbytes))
"""


@dataclass
class Figure:
    value: float
    unit: str
    limit: float

    def rows(self):
        verdict = "met" if self.value <= self.limit else "missed"
        return [{"value": self.value, "unit": self.unit, "limit": self.limit, "verdict": verdict}]


def waited(*runs):
    for run in runs:
        run()
    return interleave([Call(run, clock=time.perf_counter) for run in runs])


def python(code, *arguments, **variables):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | variables, cwd=Path(__file__).parent)


def first_call():
    with tempfile.TemporaryDirectory() as empty:
        call = Call(partial(python, FIRST_CALL, NUMBA_CACHE_DIR=empty), clock=time.perf_counter)
        return Figure(call.seconds(1), "s", 20)


def later_start():
    return Figure(*waited(partial(python, FIRST_CALL)), "s", 2)


@cache
def seconds_and_memory(kind, n):
    if sys.platform != "linux":
        raise Missing("Linux")
    runs = [python(PEAK_MEMORY, kind, n).split() for _ in range(3)]
    return np.median(np.array(runs, float), axis=0)


def memory(kind, n):
    return Figure(seconds_and_memory(kind, n)[1], "× the input, which is counted", 4)


def growth(kind):
    ratio = seconds_and_memory(kind, 10**7)[0] / seconds_and_memory(kind, 10**6)[0]
    return Figure(ratio, "× the time at a million rows", round(10 * 7 / 6, 1))


def national_tree():
    d = earners()

    def run():
        design = Design(d.weight, d.stratum, d.psu)
        SurveyTree().fit(d[PNAD_PREDICTORS], d.income, design=design).leaves()

    return Figure(*waited(run), "s", 3)


def kernel_tables():
    return Figure(*waited(partial(kernel_study, n_jobs=2, progress=False)), "s", 10)


def second_core(run):
    one, two = waited(partial(run, n_jobs=1), partial(run, n_jobs=2))
    return Figure(two / one, "× the time on one", 1)


def fit(model, n_jobs):
    X, y, w = sample("continuous", 10**5)
    model.set_params(n_jobs=n_jobs).fit(X, y, design=Design(w, *clusters(10**5)))


def book():
    with tempfile.TemporaryDirectory() as empty:  # as after an install, nothing is compiled yet
        options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"NUMBA_CACHE_DIR": empty}}
        make = partial(subprocess.check_output, ["make", "book"], **options)
        return Figure(Call(make, clock=time.perf_counter).seconds(1), "s", 180)


def cases():
    yield "first tree after install", "import, compile, fit", 1000, first_call
    yield "later starts", "import, fit", 1000, later_start
    yield "default tree and leaf table", "PNAD, frame", 221_801, national_tree
    yield "kernel study, two cores", "200 replicates", 100, kernel_tables
    for kind in "continuous", "survey-like":
        for n in 10**6, 10**7:
            yield "peak memory of a fit", kind, n, partial(memory, kind, n)
        yield "time of a fit", kind, 10**7, partial(growth, kind)
    for name, n, run in (
        ("tree study", 100, partial(tree_study, progress=False)),
        ("kernel study", 100, partial(kernel_study, progress=False)),
        ("cross-validation", 10**5, partial(fit, SurveyTree())),
        ("forest", 10**5, partial(fit, SurveyForest(10, "mean"))),
    ):
        yield "two cores", name, n, partial(second_core, run)
    yield "make book", "compile, execute, build", 0, book
