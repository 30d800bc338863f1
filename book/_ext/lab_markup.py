"""Chapters are written to read well in JupyterLab. Turn that markup into what Sphinx needs.

- ``{eval}`said.name``` becomes `glue`, which JupyterLab lacks but which works from stored outputs.
- A link to ``references.bib#key`` becomes a citation, of which JupyterLab shows only the key.
- A cell that holds a `figure` with no image becomes the caption of the code cell above it. MyST-NB
  wants captions in metadata, which JupyterLab does not show.
"""

import json
import re

from sphinx.application import Sphinx

QUOTATION = re.compile(r"\{eval\}`said\.(\w+)`")
CITATION = re.compile(r"\[(\(?)[^][]+\]\((?:\.\./)?references\.bib#(\w+)\)")
CAPTION = re.compile(r"```\{figure\}\n:name: (?P<name>\S+)\n(?P<caption>.+)\n```\s*", re.DOTALL)


def translate(text: str) -> str:
    text = QUOTATION.sub(r"{glue:text}`\1`", text)
    return CITATION.sub(lambda link: f"{{cite:{'p' if link[1] else 't'}}}`{link[2]}`", text)


def translate_cells(cells: list[dict]) -> list[dict]:
    kept: list[dict] = []
    for cell in cells:
        if cell["cell_type"] == "markdown":
            cell["source"] = translate("".join(cell["source"]))
            if figure := CAPTION.fullmatch(cell["source"]):
                kept[-1]["metadata"].setdefault("mystnb", {})["figure"] = figure.groupdict()
                continue
        kept.append(cell)
    return kept


def translate_page(app: Sphinx, docname: str, source: list[str]) -> None:
    if str(app.env.doc2path(docname)).endswith(".ipynb"):
        notebook = json.loads(source[0])
        source[0] = json.dumps(notebook | {"cells": translate_cells(notebook["cells"])})


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", translate_page)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
