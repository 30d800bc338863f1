"""Brazil's PNAD Contínua, second quarter of 2018: fetched on request, never shipped."""

import os
import warnings
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

ORIGIN = (
    "https://raw.githubusercontent.com/tomasbarcellos/reconexoes/"
    "a1dbc57f26bdc8b03d1e429d8214d2d60bf10104/data/pnadc.rda"
)
SHA256 = "9dbc018bc4ebf086c0ac12de21339500fc203338f25c2c31c9e0e28b5ecae995"
RAW_FILE = "pnadc.rda"
TIDY_FILE = "pnadc-tidy-1.parquet"  # Raise the number when `tidy` changes, to retire old caches.

# IBGE numbers the states of each region consecutively.
REGIONS = {
    11: "RO AC AM RR PA AP TO",
    21: "MA PI CE RN PB PE AL SE BA",
    31: "MG ES RJ",
    35: "SP",
    41: "PR SC RS",
    50: "MS MT GO DF",
}
STATES = {
    code: state for first, run in REGIONS.items() for code, state in enumerate(run.split(), first)
}
RACES = {
    "Branca": "white",
    "Preta": "black",
    "Parda": "brown",
    "Amarela": "asian",
    "Indígena": "indigenous",
}
EDUCATION = {
    "Sem instrução e menos de 1 ano de estudo": "none",
    "Fundamental incompleto ou equivalente": "some primary",
    "Fundamental completo ou equivalente": "primary",
    "Médio incompleto ou equivalente": "some secondary",
    "Médio completo ou equivalente": "secondary",
    "Superior incompleto ou equivalente": "some tertiary",
    "Superior completo": "tertiary",
}
EMPLOYMENT = {
    "Empregado do setor privado": "private",
    "Empregado do setor público": "public",
    "Militar": "military",
    "Trabalhador doméstico": "domestic",
    "Conta própria": "own account",
    "Empregador": "employer",
    "Trabalhador familiar não remunerado": "unpaid family",
}
OCCUPATIONS = {
    "0": "forces",
    "1": "manager",
    "2": "professional",
    "3": "technician",
    "4": "clerical",
    "5": "services",
    "6": "agriculture",
    "7": "craft",
    "8": "operator",
    "9": "elementary",
}


def load_pnadc() -> pd.DataFrame:
    """All 556,186 people in Brazil's PNAD Contínua for the second quarter of 2018.

    Needs the extra ``svytree[pnadc]``. The first call downloads 2.7 MB from a pinned commit of
    GitHub's ``tomasbarcellos/reconexoes``, checks its SHA-256 and keeps a tidy copy in your cache
    folder. If the environment variable ``SVYTREE_DATA`` is set, it names a folder that already has
    ``pnadc.rda``: nothing is downloaded, and nothing is written there.

    Credit: IBGE, Pesquisa Nacional por Amostra de Domicílios Contínua; extract by Tomás Barcellos
    (GPL-3). It was not compared with IBGE's own file.

    Returns
    -------
    DataFrame
        The design is ``weight``, ``stratum`` and ``psu``. ``income`` is usual monthly cash earnings
        in the main job, in reais. A blank income means that none was recorded, nearly always for
        want of a paid job. It is not marked as nonresponse, so do not impute it.

    Examples
    --------
    >>> people = load_pnadc()  # doctest: +SKIP
    >>> everyone = Design(people.weight, people.stratum, people.psu)  # doctest: +SKIP
    >>> earners = everyone.subset(people.income.notna())  # doctest: +SKIP
    """
    with warnings.catch_warnings():
        # In a notebook, importing pooch warns about a progress bar that is not used here.
        warnings.filterwarnings("ignore", "IProgress not found")
        import pooch

    if not (find_spec("pyreadr") and find_spec("pyarrow")):
        raise ImportError("load_pnadc needs pyreadr and pyarrow: install svytree's extra `pnadc`.")
    import pyreadr

    cache = Path(pooch.os_cache("svytree"))
    folder = os.environ.get("SVYTREE_DATA")
    local = checked_copy(Path(folder).expanduser()) if folder else None
    try:
        return pd.read_parquet(cache / TIDY_FILE)
    except (OSError, ValueError):  # Absent or damaged: make it again.
        raw = local or download(cache)
    people = tidy(pyreadr.read_r(str(raw))["pnadc"])
    keep(people, cache / TIDY_FILE)
    return people


def checked_copy(folder: Path) -> Path:
    """The user's own copy of the raw file, if it is the right one."""
    import pooch

    path = folder / RAW_FILE
    if not path.is_file():
        raise FileNotFoundError(
            f"SVYTREE_DATA is {folder}, which has no {RAW_FILE}. Put the file there, or unset "
            "SVYTREE_DATA to download it."
        )
    if pooch.file_hash(str(path)) != SHA256:
        raise ValueError(f"{path} is not the expected file: its SHA256 should be {SHA256}.")
    return path


def download(cache: Path) -> Path:
    """Fetch the raw file into the cache; pooch refuses it if the hash differs."""
    import pooch

    try:
        return Path(pooch.retrieve(ORIGIN, f"sha256:{SHA256}", fname=RAW_FILE, path=cache))
    except OSError as error:
        raise OSError(
            f"Could not download {ORIGIN} ({error}). Get the file another way, and set "
            "SVYTREE_DATA to its folder."
        ) from error


def keep(people: pd.DataFrame, path: Path) -> None:
    """Cache the tidy form in one step, so that no other process reads half a file."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            people.to_parquet(Path(scratch) / path.name)
            os.replace(Path(scratch) / path.name, path)
    except OSError as error:
        warnings.warn(f"PNAD Contínua was read but could not be cached: {error}", stacklevel=3)


def translate(column: pd.Series, labels: dict[Any, str], ordered: bool = False) -> pd.Series:
    """English categories. "Not applicable" and "unknown" have no label, so they become gaps."""
    return column.map(labels).astype(pd.CategoricalDtype(list(labels.values()), ordered))


def tidy(raw: pd.DataFrame) -> pd.DataFrame:
    """The columns the book uses, with English names and labels."""
    return pd.DataFrame(
        {
            "stratum": raw.estrato,
            "psu": raw.upa,
            "household": raw.num_domicilio.astype("int32"),
            "weight": raw.peso_com_posestrat,
            "base_weight": raw.peso_sem_posestrat,
            "poststratum": raw.posest.astype("int32"),
            "poststratum_total": raw.proj_pop,
            "state": translate(raw.uf, STATES),
            "area": translate(raw.situacao_domicilio, {"1": "urban", "2": "rural"}),
            "sex": translate(raw.sexo, {"Homem": "male", "Mulher": "female"}),
            "age": raw.idade,
            "race": translate(raw.cor, RACES),
            "education": translate(raw.nivel_instrucao, EDUCATION, ordered=True),
            "employment": translate(raw.tipo_vinculo, EMPLOYMENT),
            "occupation": translate(raw.profissao.str[:1], OCCUPATIONS),
            "hours": raw.horas_trabalhadas.astype(float),
            "income": raw.rendimento.astype(float),
        }
    ).reset_index(drop=True)
