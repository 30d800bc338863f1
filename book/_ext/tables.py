"""Set DataFrames well: numbers to the right on the site, and real tables in the PDF."""

import re

from bs4 import BeautifulSoup, Tag
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.texescape import escape

ROWS_AT_A_TIME = 36  # each piece is scaled to the line as one box, and must fit on a page
WORDS = re.compile(r"[A-Za-z]{2}")
LONG_TEXT = 45  # characters; a column with more is wrapped


def cells_of(rows: list[Tag]) -> list[list[tuple[str, int]]]:
    """Each row's cells as (text, columns spanned), with blanks under cells that span rows."""
    grid: list[list[tuple[str, int]]] = [[] for _ in rows]
    for at, row in enumerate(rows):
        for cell in row.find_all(["th", "td"]):
            grid[at].append((cell.get_text().strip(), int(cell.get("colspan", 1))))
            for below in grid[at + 1 : at + int(cell.get("rowspan", 1))]:
                below.append(("", 1))
    return grid


def typeset_rows(rows: list[list[tuple[str, int]]], font: str = "") -> str:
    def typeset_cell(text: str, span: int) -> str:
        text = f"{{{font}{escape(text, 'xelatex')}}}"
        return rf"\multicolumn{{{span}}}{{c}}{{{text}}}" if span > 1 else text

    return "".join(" & ".join(typeset_cell(*cell) for cell in row) + "\\\\\n" for row in rows)


def mostly_words(texts: list[str]) -> bool:
    wordy = [bool(WORDS.search(text)) for text in texts if text not in ("", "NaN")]
    return 2 * sum(wordy) > len(wordy)


def alignment(texts: list[str]) -> str:
    if max(map(len, texts)) > LONG_TEXT:
        return r">{\raggedright\arraybackslash}p{0.45\linewidth}"
    named = any(text[:1].isalpha() and text != "NaN" for text in texts)
    return "l" if named or mostly_words(texts) else "r"


def typeset(table: Tag) -> str:
    head, body = cells_of(table.select("thead tr")), cells_of(table.select("tbody tr"))
    columns = "".join(alignment([text for text, _ in cells]) for cells in zip(*body, strict=True))
    heading = typeset_rows(head, r"\bfseries ")
    return "".join(
        r"\begin{center}\small\begin{adjustbox}{max width=\linewidth}"
        rf"\begin{{tabular}}{{{columns}}}\toprule {heading}\midrule "
        + typeset_rows(body[first : first + ROWS_AT_A_TIME])
        + "\\bottomrule\\end{tabular}\\end{adjustbox}\\end{center}\n"
        for first in range(0, len(body), ROWS_AT_A_TIME)
    )


def mark_words(table: Tag) -> None:
    """Mark the row labels and the columns that are mostly words, with their headers."""
    # Columns are counted from the right, since a row label may span several rows.
    columns: dict[int, list[Tag]] = {}
    for row in table.select("tr"):
        place = 0
        for cell in reversed(row.find_all(["th", "td"])):
            span = int(cell.get("colspan", 1))
            if span == 1:
                columns.setdefault(place, []).append(cell)
            place += span
    for cells in columns.values():
        texts = [cell.get_text() for cell in cells if cell.name == "td"]
        if not texts or mostly_words(texts):
            for cell in cells:
                cell["class"] = "words"


def point_to_columns(table: Tag) -> None:
    """pandas puts the name of the columns above the row labels, where it seems to be theirs."""
    depth = len(table.select("tbody tr:first-child th"))
    for row in table.select("thead tr"):
        cells = row.select("th")
        named = 0 < depth < len(cells) and cells[depth - 1].get_text()
        if named and any(cell.get_text() for cell in cells[depth:]):
            cells[depth - 1].append("\N{NO-BREAK SPACE}→")


def replace_tables(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    for raw in list(doctree.findall(nodes.raw)):
        html = raw.astext()
        if raw["format"] != "html" or "<table" not in html:
            continue
        soup = BeautifulSoup(html, "html.parser")
        tables = soup.select("table")
        for table in tables:
            point_to_columns(table)
        if app.builder.format == "latex":
            raw.replace_self(nodes.raw(text="".join(map(typeset, tables)), format="latex"))
        else:
            for table in tables:
                mark_words(table)
            raw.children = [nodes.Text(str(soup))]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_latex_package("adjustbox")
    app.connect("doctree-resolved", replace_tables)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
