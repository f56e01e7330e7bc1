"""Model files: keywords in TOML, and the data, model and options that they stand for.

A model file is data. Nothing in it is evaluated, and it can name nothing but files, bundled data,
traits, metrics and distributions.
"""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesirt.errors import ModelError, listing
from bayesirt.model.keywords import FitKeywords, Keywords, Modelling, Survey, Table
from bayesirt.model.notation import from_call

if TYPE_CHECKING:
    import pandas as pd

    from bayesirt.data.responses import Responses
    from bayesirt.model.model import Model

_FILES = ("data", "key", "anchors", "dimensions", "replicates")
_MERGED = ("codes", "priors")
_TABLES = (*_MERGED, "key", "dimensions", "trait", "metric")
_LARGEST_FILE = 10_000_000


def load_keywords(path: str | os.PathLike[str] | None, flags: dict[str, Any]) -> FitKeywords:
    """A file's keywords, with its paths made relative to it, and then overridden by the flags."""
    values = {} if path is None else _read(Path(path).expanduser())
    if flags.keys() & {"data", "dataset"}:
        values = {name: x for name, x in values.items() if name not in ("data", "dataset")}
    merged = {name: values[name] | flags[name] for name in _MERGED if name in values.keys() & flags}
    return FitKeywords.checked(values | flags | merged)


def named_files(keywords: Keywords) -> list[str]:
    """The files that the keywords read from."""
    return [value for name, value in keywords if _is_file(name, value)]


def read_data(keywords: FitKeywords) -> Responses:
    """The responses, from a wide or a long table or from bundled data."""
    from bayesirt.data import datasets
    from bayesirt.data.reading import read, read_long

    options = reading_options(keywords) | keywords.given(Survey)
    if (keywords.data is None) == (keywords.dataset is None):
        raise ModelError(
            "Name either a file of answers (data=) or bundled data (dataset=), such as "
            "'bayesirt fit responses.csv' or, in a model file, data = \"responses.csv\"."
        )
    if keywords.dataset is None:
        reader = read_long if options.keys() & {"item", "response"} else read
        return reader(keywords.data, **options).select(groups=keywords.groups)
    if unused := [name for name in options if name != "items"]:
        raise ModelError(
            f"dataset={keywords.dataset!r} is read already, so {listing(unused)} cannot apply. "
            "Choose from it with items= and groups=, or name a file with data=."
        )
    return getattr(datasets, keywords.dataset)().select(keywords.items, groups=keywords.groups)


def reading_options(keywords: Keywords) -> dict[str, Any]:
    """The keywords that say how to read a table. TOML has no None, so that may be spelled out."""
    options = keywords.given(Table)
    if codes := options.get("codes"):
        options["codes"] = {k: None if str(x).lower() == "none" else x for k, x in codes.items()}
    return options


def build_model(keywords: FitKeywords, data: Responses) -> Model:
    """The model that the keywords describe."""
    from bayesirt.model.model import Model

    options = with_objects(keywords.given(Modelling))
    if isinstance(keywords.dimensions, str):
        options["dimensions"] = _q_matrix(keywords.dimensions, keywords.encoding or "utf-8")
    if keywords.priors:
        options["priors"] = {name: _prior(each, name) for name, each in keywords.priors.items()}
    return Model(data, **options)


def with_objects(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with a trait or a metric that has parameters as its object."""
    stated = options.keys() & {"trait", "metric"}
    return options | {option: _object(options[option], option) for option in stated}


def _read(path: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for written, value in _parse(path).items():
        name = written.strip().lower().replace("-", "_")
        name = "data" if name == "source" else name
        if name in values:
            raise ModelError(f"{path} gives {name} twice. Keep one.")
        # In TOML, every line below a [heading] belongs to that heading's table.
        if name in _MERGED and isinstance(value, Mapping):
            _refuse_strays(path, name, value)
        elif isinstance(value, Mapping) and name not in _TABLES:
            raise ModelError(
                f"{path} has the heading [{written}], but only {listing(_TABLES)} are tables. "
                "Remove it, and put its keywords above the first heading."
            )
        values[name] = _relative(name, value, path.parent)
    FitKeywords.checked(values, f"In {path}, ")
    return values


def _parse(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ModelError(f"{path} is too large for a model file. Give data with data=.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise ModelError(f"There is no file {path}. Check the name and the folder.") from None
    except UnicodeError:
        raise ModelError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ModelError(
            f'{path} is not valid TOML: {error}. Write each keyword once, as family = "2pl" with '
            "straight quotes, and paths with / between their folders."
        ) from None


def _refuse_strays(path: Path, table: str, entries: Mapping[str, Any]) -> None:
    if strays := [name for name in entries if name in FitKeywords.model_fields]:
        raise ModelError(
            f"In {path}, {listing(strays)} stands under [{table}]. Move it above the first heading."
        )


def _relative(name: str, value: Any, folder: Path) -> Any:
    if name == "metric" and isinstance(value, str | dict):
        return _with_reference_test_in(folder, value)
    return str(folder / Path(value).expanduser()) if _is_file(name, value) else value


def _with_reference_test_in(folder: Path, metric: str | dict[str, Any]) -> Any:
    """TrueScore's one parameter may be the file of an item table."""

    def as_table(name: str, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        return {"name": name, **keywords} | ({"items": arguments[0]} if arguments else {})

    if isinstance(metric, str):
        if not metric.strip().lower().startswith("truescore("):
            return metric
        metric = from_call(metric, as_table, "metric", "TrueScore(items='reference.csv')")
    items = metric.get("items")
    if isinstance(items, str) and (folder / items).is_file():
        return metric | {"items": folder / items}
    return metric


def _is_file(name: str, value: Any) -> bool:
    if name not in _FILES or not isinstance(value, str):
        return False
    return name != "replicates" or ("." in value and not set(value) & set("*?["))


def _q_matrix(path: str, encoding: str) -> pd.DataFrame:
    from bayesirt.data.files import UNNAMED, read_table

    table = read_table(path, text=["item", UNNAMED], encoding=encoding)
    return table.set_index(table.columns[0]) if table.iloc[:, 0].dtype == "str" else table


def _prior(value: Any, parameter: str) -> Any:
    def make(name: str, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        if arguments:
            raise ValueError("A prior's parameters go by name.")
        return {"distribution": name, **keywords}

    option = f"The prior of {parameter}"
    if isinstance(value, str):
        return from_call(value, make, option, "Normal(mu=0, sigma=2), or as a number")
    if isinstance(value, dict) and "distribution" in value:
        inner = {k: _prior(x, f"{parameter}_{k}") for k, x in value.items() if k != "distribution"}
        return {"distribution": str(value["distribution"]), **inner}
    return value


def _object(value: str | dict[str, Any], option: str) -> Any:
    """A plain name stays as it is, since it leaves the parameters free."""
    if isinstance(value, str):
        example = "Beta(4, 2)" if option == "trait" else "Linear(mean=500, sd=100)"
        return from_call(value, _make, option, example) if "(" in value else value
    keywords = dict(value)
    name = keywords.pop("name" if "name" in value else "distribution", None)
    if not isinstance(name, str):
        raise ModelError(f'{option}={value!r:.80} lacks its kind. Add it, as name = "...".')
    return _make(name, [], keywords)


def _make(name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    from inspect import signature

    from bayesirt.measurement import metrics, traits

    kinds = {name: getattr(module, name) for module in (traits, metrics) for name in module.__all__}
    kind = {k.lower(): each for k, each in kinds.items()}.get(name.lower().replace("-", ""))
    if kind is None:
        raise ModelError(f"{name!r} is no trait or metric with parameters. Use {listing(kinds)}.")
    try:
        signature(kind).bind(*arguments, **keywords)
    except TypeError as error:
        valid = listing(signature(kind).parameters)
        raise ModelError(f"{kind.__name__} takes {valid}: {error}.") from None
    return kind(*arguments, **keywords)
