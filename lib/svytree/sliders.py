"""Interactive figures that need no server or network: sliders that flip through drawn frames."""

import base64
import io
import json
from collections.abc import Callable, Iterable, Mapping
from html import escape
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_FRAMES = 200

# The controls stay hidden until the script runs, so a page without scripts shows a plain figure.
PAGE = """<div class="slider-figure">
<img src="{shown}" alt="{alt}" style="max-width:100%">
<div class="slider-controls" hidden="hidden">{controls}</div>
<script>{{
const box = document.currentScript.parentElement, image = box.querySelector("img");
const frames = {frames}, labels = {labels};
const inputs = [...box.querySelectorAll("input")];
const show = () => {{
  let frame = 0;
  inputs.forEach((input, k) => {{
    frame = frame * labels[k].length + input.valueAsNumber;
    input.nextElementSibling.textContent = labels[k][input.value];
    input.setAttribute("aria-valuetext", labels[k][input.value]);
  }});
  image.src = frames[frame];
}};
box.addEventListener("input", show);
box.querySelector(".slider-controls").hidden = false;
show();
}}</script>
</div>"""
CONTROL = """
<label style="display:flex;flex-wrap:wrap;gap:0 .8em;align-items:center;margin:.4em 0">
<span style="min-width:8em;text-align:right">{name}</span>
<input type="range" max="{last}" value="{start}" style="flex:1;min-width:6em;max-width:20em">
<b style="min-width:7em;text-align:left"></b></label>"""


def encode(figure: "Figure") -> str:
    """Close a figure and return it as a PNG in base 64; a palette makes it three times smaller."""
    import matplotlib.pyplot as plt
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    plt.close(figure)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image = image.quantize(method=Image.Quantize.FASTOCTREE)
    image.putpalette([255 if v > 250 else v for v in image.getpalette() or ()])  # keep white white
    file = io.BytesIO()
    image.save(file, "png")
    return base64.b64encode(file.getvalue()).decode()


def slider(
    draw: Callable[..., "Figure"],
    *,
    alt: str,
    start: Mapping[str, Any] | None = None,
    **settings: Iterable[Any],
) -> None:
    """Show a figure in a notebook, with one slider for each setting.

    Every combination is drawn in advance, 200 at most. On paper, and wherever scripts do not
    run, the reader sees the starting frame.

    Parameters
    ----------
    draw : callable
        Takes one value of each setting, by name, and returns a matplotlib figure.
    alt : str
        What the figure shows, for readers who cannot see it.
    start : mapping, optional
        The starting value of any setting. The default is the middle one.
    **settings : iterable
        The values along each slider. Its label is the name, with spaces for underscores.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> def draw(power):
    ...     figure = Figure()
    ...     figure.subplots().plot([x**power for x in range(10)])
    ...     return figure
    >>> slider(draw, alt="A curve that steepens.", power=[1, 2, 3])  # doctest: +ELLIPSIS
    {...A curve that steepens...}
    """
    from IPython.display import display

    values = {name: list(options) for name, options in settings.items()}
    count = prod(map(len, values.values()))
    if not 1 <= count <= MAX_FRAMES:
        raise ValueError(f"The settings must make 1 to {MAX_FRAMES} frames, but make {count:,}.")
    chosen = {name: options[len(options) // 2] for name, options in values.items()}
    for name, value in (start or {}).items():
        if value not in values.get(name, []):
            raise ValueError(f"start has {name}={value!r}, which is on no slider.")
        chosen[name] = value

    frames = [dict(zip(values, frame, strict=True)) for frame in product(*values.values())]
    images = [encode(draw(**frame)) for frame in frames]
    addresses = [f"data:image/png;base64,{image}" for image in images]
    first = frames.index(chosen)
    controls = "".join(
        CONTROL.format(
            name=escape(name.replace("_", " ")),
            last=len(options) - 1,
            start=options.index(chosen[name]),
        )
        for name, options in values.items()
    )
    labels = [[f"{v:g}" if isinstance(v, float) else str(v) for v in vs] for vs in values.values()]
    page = PAGE.format(
        shown=addresses[first],
        alt=escape(alt),
        controls=controls,
        frames=json.dumps(addresses),
        labels=json.dumps(labels).replace("<", r"\u003c"),  # a label cannot end the script
    )
    display({"text/html": page, "image/png": images[first], "text/plain": alt}, raw=True)
