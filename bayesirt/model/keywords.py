"""The keywords of model files and of the command line, each described once.

They have the names of the Python interface, and its defaults: a keyword that is not given is not
passed on.
"""

from difflib import get_close_matches
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bayesirt.errors import ModelError, listing

type Names = str | list[str]
type Cell = str | float | bool | None
type Made = str | dict[str, Any]


def _about(description: str) -> Any:
    return Field(None, description=description)


class Keywords(BaseModel):
    """A set of keywords whose names and types are checked."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def checked(cls, values: dict[str, Any], place: str = "") -> Self:
        """The keywords, or an error about the first that is wrong, which opens with `place`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
        if name in cls.model_fields:
            about = cls.model_fields[name].description
            raise ModelError(f"{place}{name}={values[name]!r:.80} cannot be used. {name}: {about}")
        close = get_close_matches(name, cls.model_fields, n=1)
        fix = f"Did you mean {close[0]!r}?" if close else f"Use {listing(cls.model_fields, 99)}."
        raise ModelError(f"{place}{name!r} is not a keyword. {fix}")

    def given(self, part: type["Keywords"]) -> dict[str, Any]:
        """Those of a part's keywords that have a value."""
        values = {name: getattr(self, name) for name in part.model_fields}
        return {name: value for name, value in values.items() if value is not None}


class Source(Keywords):
    """Data"""

    data: str | None = _about("The file of answers: CSV, TSV, Excel, Parquet, SPSS, SAS or Stata.")
    dataset: Literal["pisa2006", "lsat6", "lsat7"] | None = _about(
        "Bundled data in place of a file: pisa2006, lsat6 or lsat7."
    )
    groups: Names | None = _about("Keep only these groups: names or globs.")


class Table(Keywords):
    """Reading"""

    items: Names | None = _about("Names or globs. Default: every column with no other role.")
    person: str | None = _about("The column of the persons' ids.")
    group: str | None = _about("The column of their groups.")
    item: str | None = _about("In a long table, the column that names the item.")
    response: str | None = _about("In a long table, the column of the answers.")
    codes: dict[str, Cell] | None = _about("What other values mean, such as 9=NA,6=0.")
    key: str | dict[str, Cell] | None = _about("The correct values: a file, or q1=B,q2=C.")
    count: str | None = _about("The column of how many persons a row stands for.")
    sheet: str | None = _about("The sheet of an Excel file.")
    encoding: str | None = _about("The encoding of text files. Default: utf-8.")


class Survey(Keywords):
    """Survey design"""

    weight: str | None = _about("The column of sampling weights.")
    cluster: str | None = _about("The column of clusters, such as schools.")
    stratum: str | None = _about("The column of strata.")
    replicates: Names | None = _about("Replicate weights: columns (names or globs), or a file.")
    replicate_method: str | float | None = _about(
        "Their kind: fay, brr, jk1, jk2, bootstrap, or the variance factor."
    )
    separate_samples: bool | None = _about("Whether each group was sampled on its own.")


class Modelling(Keywords):
    """Model"""

    family: str | None = _about("1pl, 2pl (the default), 3pl, lds1, lds2 (or lds) or lds3.")
    trait: Made | None = _about(
        "normal, logit-normal, beta or loglinear; or with stated parameters, such as 'Beta(4, 2)'."
    )
    pooling: str | None = _about("Of the groups: partial (the default), none or complete.")
    dimensions: str | dict[str, Names] | None = _about(
        "Each dimension's items, such as reading=R*,maths=M*; or the file of a Q-matrix."
    )
    anchors: str | None = _about("The file of an item table. Those items are held fixed.")
    reference_item: Names | None = _about("The item that fixes the scale; one per dimension.")
    reference_group: str | None = _about("The group that fixes the scale.")
    priors: dict[str, Any] | None = _about(
        "By parameter, a prior or a fixed value, such as 'a=LogNormal(mu=0, sigma=0.5),c=0.2'."
    )


class Sampling(Keywords):
    """Sampling"""

    draws: int | None = _about("A whole number of draws per chain. Default: 1000.")
    chains: int | None = _about("A whole number of chains. Default: 4.")
    random_seed: int | None = _about("A whole number that makes the fit repeatable.")
    sampler: str | None = _about("auto (the default) or nuts.")
    tune: int | None = _about("A whole number of tuning draws for NUTS.")
    target_accept: float | None = _about("The acceptance rate that NUTS aims at, between 0 and 1.")
    cores: int | None = _about("A whole number of cores. Default: all.")
    progressbar: bool | None = _about("Whether a terminal shows progress. Default: true.")


class Scoring(Keywords):
    """Results"""

    metric: Made | None = _about(
        "theta, delta, tau, rho or xi; or one such as 'Linear(mean=500, sd=100)'. "
        "Default: delta for the LDS families, else theta."
    )
    ci_prob: float | None = _about("The intervals' probability, between 0 and 1. Default: 0.89.")
    method: Literal["eap", "ml", "wle"] | None = _about("Of scoring: eap (the default), ml or wle.")
    population: Literal["common", "group"] | None = _about(
        "The prior of the EAP: common (the default), or that of the person's group."
    )
    cut: float | None = _about("A number on the metric. Adds each person's p_above.")
    rank: bool | None = _about("Whether to add the persons' ranks. Default: false.")


class Comparing(Keywords):
    """Results"""

    estimand: Literal["population", "sample"] | None = _about(
        "Of the groups' means and SDs: population (the default) or sample."
    )


class Population(Keywords):
    """With an item table"""

    trait: Made | None = _about("The population, such as 'Normal(0.5, 1.2)'. Default: normal.")
    correlation: float | None = _about("The correlation between the dimensions. Default: 0.")


class FitKeywords(Source, Table, Survey, Modelling, Sampling, Scoring, Comparing):
    """What a model file and `bayesirt fit` take."""


class ScoreKeywords(Table, Scoring, Population):
    """What `bayesirt score` takes."""
