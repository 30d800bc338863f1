"""Curves, densities, their bands and bandwidths, against exact and binned peers."""

from functools import partial

import numpy as np
import pandas as pd
from data import SIZES, clusters
from harness import SVYDESIGN, Call, Peer, Race, RCall
from scipy.stats import gaussian_kde
from statsmodels.nonparametric.kernel_regression import KernelReg

from svytree import Design, density, smooth
from svytree.kernel import bandwidth_errors

EXACT_TARGET = {100: 1, 10**4: 75, 10**6: 400}
GRID = np.linspace(-2, 2, 401)
BAND_POINTS = 11  # R fits a model for each point


def draw(n, form):
    rng = np.random.default_rng(21)
    x = rng.normal(size=n)
    x = {"tied": x.round(1), "sorted": np.sort(x)}.get(form, x)
    stratum, psu = clusters(n)
    frame = pd.DataFrame({"x": x, "y": np.sin(2 * x) + rng.normal(size=n)})
    frame = frame.assign(w=rng.gamma(4, 50, n), stratum=stratum, psu=psu)
    columns = [frame[name] if form == "frame" else frame[name].to_numpy() for name in "xyw"]
    return frame, *columns, 0.9 * n**-0.2


def estimate(table):
    return table.estimate


def local_line(n, form):
    frame, x, y, _, h = draw(n, form)
    ours = Call(partial(smooth, x, y, GRID, bandwidth=h, kernel="gaussian"), estimate)
    peers = []
    if form == "array" or n < 10**6:
        exact = Call(lambda: KernelReg(y, x, "c", bw=[h], rng=0).fit(GRID)[0])
        peers.append(Peer("statsmodels", exact, EXACT_TARGET[n], 1e-9))
    if n == 10**6:
        code = (
            f"locpoly(d$x, d$y, degree = 1, bandwidth = {h}, range.x = c(-6, 6), gridsize = 1201)"
        )
        peers.append(Peer("KernSmooth", RCall("KernSmooth", frame, code, "r$y[401:801]"), 1, 0.01))
    return Race(ours, peers)


def binned_density(x, w, h, kernel):
    from KDEpy import FFTKDE

    spread = h if kernel == "gaussian" else h / np.sqrt(5)
    fitted = FFTKDE(kernel[:3] if kernel != "gaussian" else kernel, spread)
    weights = w if w is None else np.asarray(w)
    return fitted.fit(np.asarray(x), weights).evaluate(np.linspace(-6, 6, 1201))[400:801]


def kernel_density(n, form, kernel):
    _, x, _, w, h = draw(n, form.removesuffix(", unweighted"))
    w = None if "unweighted" in form else w
    ours = Call(partial(density, x, GRID, weights=w, bandwidth=h, kernel=kernel), estimate)
    peers = []
    if kernel == "gaussian" and (form == "array" or n < 10**6):
        factor = h / np.sqrt(np.cov(x, aweights=w))
        exact = Call(lambda: gaussian_kde(x, factor, w)(GRID))
        peers.append(Peer("SciPy", exact, EXACT_TARGET[n], 1e-9))
    if n == 10**6:
        peers.append(Peer("KDEpy", Call(partial(binned_density, x, w, h, kernel)), 1, 0.03))
    return Race(ours, peers)


def band(n, of_curve):
    frame, x, y, w, h = draw(n, "frame")
    at, h = np.linspace(-1, 1, BAND_POINTS), 2 * h

    def ours():
        options = {"design": Design(w, frame.stratum, frame.psu), "kernel": "epanechnikov"}
        return (smooth if of_curve else density)(
            *(x, y)[: 1 + of_curve], at, bandwidth=h, **options
        )

    kernel = f"pmax(0.75 * (1 - ((d$x - a) / {h})^2), 0) / {h}"
    curve = f"""sapply(at, function(a) {{ k <- {kernel}; z <- cbind(1, d$x - a)
        bread <- solve(crossprod(z, z * k * d$w))
        e <- drop(d$y - z %*% bread %*% crossprod(z, k * d$w * d$y))
        drop(z %*% bread[, 1]) * k * e }})"""
    scores = curve if of_curve else f"sapply(at, function(a) {kernel})"
    code = f"SE({'svytotal' if of_curve else 'svymean'}({scores}, {SVYDESIGN}))"
    theirs = RCall("survey", frame, code, "r", f"at <- seq(-1, 1, length = {BAND_POINTS})")
    return Race(Call(ours, lambda table: table.se), [Peer("survey", theirs)])


def bandwidth_choice(n):
    frame, x, y, _, _ = draw(n, "array")
    tried = bandwidth_errors(x, y, kernel="gaussian").dropna().bandwidth
    code = f"""fold <- seq_along(d$x) %% 10; ends <- quantile(d$x, c(0.025, 0.975))
        errors <- sapply(0:9, function(f) {{
            x <- d$x[fold != f]; y <- d$y[fold != f]
            test <- d[fold == f & d$x >= ends[1] & d$x <= ends[2], c("x", "y")]
            sapply(c({", ".join(map(str, tried))}), function(h) {{
                curve <- locpoly(x, y, degree = 1, bandwidth = h)
                mean((test$y - approx(curve, xout = test$x, rule = 2)$y)^2)
            }})
        }})
        min(rowMeans(errors), na.rm = TRUE)"""
    ours = Call(partial(bandwidth_errors, x, y, kernel="gaussian"), lambda table: table.error.min())
    return Race(ours, [Peer("KernSmooth", RCall("KernSmooth", frame, code, "r"), 1, 0.1)])


def cases():
    for n in SIZES:
        for form in "array", "frame", "sorted", "tied":
            yield "local line", form, n, partial(local_line, n, form)
            yield "density", form, n, partial(kernel_density, n, form, "gaussian")
        yield "band of a curve", "frame", n, partial(band, n, True)
        yield "band of a density", "frame", n, partial(band, n, False)
        yield "bandwidth choice", "array", n, partial(bandwidth_choice, n)
    for form in "array, unweighted", "sorted, unweighted":
        yield "density", form, n, partial(kernel_density, n, form, "gaussian")
    for form in "array", "array, unweighted", "sorted, unweighted":
        yield "density, Epanechnikov", form, n, partial(kernel_density, n, form, "epanechnikov")
