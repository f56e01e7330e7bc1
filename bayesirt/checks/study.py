"""Fit variants of a model, and put their results side by side."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from bayesirt import fitting
from bayesirt.checks import display
from bayesirt.checks.standardising import Standardised, standardised, with_standard_items
from bayesirt.data.names import as_list
from bayesirt.errors import ConvergenceWarning, ModelError, listing
from bayesirt.measurement.metrics import Metric, as_metric
from bayesirt.model.model import Model
from bayesirt.results.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class PriorStudy:
    """What `prior_study` returns. Its tables are those of a `Fit`, with a first level `variant`.

    All variants are reported on one metric: by default δ if all are LDS models, else θ. Where
    they fix their scales differently, as Beta(2, 2) and the standard normal do, θ is first
    standardised in each draw, to mean 0 and SD 1 in the population.

    Attributes
    ----------
    fits : dict
        The `Fit` of each variant that could be fitted, each on its own scale.
    errors : dict
        The exception of each that could not.

    Examples
    --------
    >>> import bayesirt as irt
    >>> model = irt.Model(irt.datasets.lsat7())
    >>> study = irt.prior_study({"default": model}, random_seed=1, progressbar=False)
    >>> list(study.fits), study.errors, study.items().index.names
    (['default'], {}, FrozenList(['variant', 'item']))
    """

    fits: dict[Any, Fit]
    errors: dict[Any, BaseException]

    @property
    def standardised(self) -> bool:
        """Whether the variants fix their scales differently, so that the tables standardise θ."""
        return len({fit.run["scale"] for fit in self.fits.values()}) > 1

    def items(self, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The item parameters, as in `Fit.items`."""
        metric = self._metric(metric)
        if isinstance(metric, Standardised) and metric.name in ("theta", "delta"):
            return self._stack(
                lambda fit: with_standard_items(fit).items(metric=metric.name, **options)
            )
        return self._table("items", metric, options)

    def groups(self, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The groups' means, SDs and ranks, as in `Fit.groups`."""
        return self._table("groups", self._metric(metric), options)

    def ranks(self, metrics: Any = None, **options: Any) -> pd.DataFrame:
        """The groups' ranks on several metrics, as in `Fit.ranks`."""
        if isinstance(metrics, Mapping):
            metrics = {label: self._metric(metric) for label, metric in metrics.items()}
        elif metrics is not None:
            metrics = [self._metric(metric) for metric in as_list(metrics)]
        return self._stack(lambda fit: fit.ranks(metrics=metrics, **options))

    def contrasts(self, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The differences between groups, as in `Fit.contrasts`."""
        return self._table("contrasts", self._metric(metric), options)

    def levels(self, cuts: Any, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The shares between cuts, as in `Fit.levels`."""
        return self._table("levels", self._metric(metric), options | {"cuts": cuts})

    def quantiles(self, q: Any, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The groups' quantiles, as in `Fit.quantiles`."""
        return self._table("quantiles", self._metric(metric), options | {"q": q})

    def persons(self, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The persons' scores, as in `Fit.persons`."""
        return self._table("persons", self._metric(metric), options)

    def plausible_values(self, metric: Any = None, **options: Any) -> pd.DataFrame:
        """Draws of the persons' traits, as in `Fit.plausible_values`."""
        return self._table("plausible_values", self._metric(metric), options)

    def information(self, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The test's information, as in `Fit.information`."""
        return self._table("information", self._metric(metric), options)

    def reliability(self, metric: Any = None, **options: Any) -> pd.DataFrame:
        """The reliability in each group, as in `Fit.reliability`."""
        return self._table("reliability", self._metric(metric), options)

    def correlations(self, **options: Any) -> pd.DataFrame:
        """The correlations between dimensions, as in `Fit.correlations`."""
        return self._stack(lambda fit: fit.correlations(**options))

    def diagnostics(self) -> pd.DataFrame:
        """R-hat and effective sample sizes, as in `Fit.diagnostics`."""
        return self._stack(lambda fit: fit.diagnostics())

    def _metric(self, metric: Any) -> Metric:
        if metric is None:
            metric = "delta" if all(f.specification.lds for f in self.fits.values()) else "theta"
        return standardised(as_metric(metric)) if self.standardised else as_metric(metric)

    def _table(self, name: str, metric: Metric, options: dict[str, Any]) -> pd.DataFrame:
        return self._stack(lambda fit: getattr(fit, name)(metric=metric, **options))

    def _stack(self, table_of: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
        tables = [table_of(fit) for fit in self.fits.values()]
        if len({table.index.nlevels for table in tables}) > 1:
            raise ModelError(
                "Some variants have several dimensions and some have one, so this table does not "
                "line up. Take it from each of study.fits, or compare them with irt.loo."
            )
        labels = pd.Index(list(self.fits), tupleize_cols=False)
        joined = pd.concat(tables, keys=range(len(tables)), names=["variant"])
        joined.index = joined.index.set_levels(labels, level="variant")
        joined.attrs = tables[0].attrs | {"standardised": self.standardised}
        if self.standardised:
            joined.attrs["scale"] = _STANDARD
        return joined

    def _lines(self) -> tuple[str, list[str]]:
        lines = [
            f"{label}: {fit.specification.family.upper()}, {fit.specification.trait.name} trait, "
            + ("converged." if fit.converged else "DID NOT CONVERGE.")
            for label, fit in self.fits.items()
        ]
        lines += [f"{k}: FAILED with {type(e).__name__}: {e}" for k, e in self.errors.items()]
        scale = _STANDARD if self.standardised else next(iter(self.fits.values())).run["scale"]
        return f"Prior study of {len(lines)} variants. {scale}", lines

    def __repr__(self) -> str:
        return display.as_text(*self._lines())

    def _repr_html_(self) -> str:
        return display.as_html(*self._lines())


_STANDARD = "The tables standardise θ to mean 0 and SD 1 in each variant's population."


def prior_study(
    models: Mapping[Any, Model], *, executor: Executor | None = None, **options: Any
) -> PriorStudy:
    """Fit each of several models, to see what their priors or traits do to the results.

    Variants that differ only in their priors' values share compiled code. A variant that fails is
    named in a warning and kept in `errors`; only if all fail is the error raised.

    Parameters
    ----------
    models : dict
        Label to `Model`; `Model.replace` makes variants.
    executor : concurrent.futures.Executor, optional
        Runs the fits, such as a ``ProcessPoolExecutor`` or a Dask ``client.get_executor()``. By
        default they run here, in turn. The results are the same.
    **options
        For `fit`, such as `random_seed` and `draws`.

    Returns
    -------
    PriorStudy

    Examples
    --------
    >>> import bayesirt as irt
    >>> model = irt.Model(irt.datasets.lsat7(), "lds")
    >>> variants = {"logit-normal": model, "beta": model.replace(trait="beta")}
    >>> study = irt.prior_study(variants, random_seed=1, progressbar=False)
    >>> study.groups(metric="tau")["mean"].round(2).tolist()
    [0.74, 0.74]
    """
    if not isinstance(models, Mapping) or not models:
        raise ModelError(
            f"irt.prior_study needs a dict of labels and models, but was given {models!r:.60}. "
            'Pass {"default": model, "beta": model.replace(trait="beta")}, for example.'
        )
    if executor is not None and not hasattr(executor, "submit"):
        raise ModelError(f"executor={executor!r} must be a concurrent.futures.Executor.")
    study = PriorStudy(*_run(models, executor, options))
    if not study.fits:
        raise next(iter(study.errors.values()))
    for label, error in study.errors.items():
        warnings.warn(f"The variant {label!r} failed, and is left out: {error}", stacklevel=2)
    if doubtful := [label for label, fit in study.fits.items() if not fit.converged]:
        message = f"The variants {listing(doubtful)} did not converge. Print study.fits to see why."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return study


def _run(
    models: Mapping[Any, Model], executor: Executor | None, options: dict[str, Any]
) -> tuple[dict[Any, Fit], dict[Any, BaseException]]:
    pending: dict[Any, Callable[[], Fit]] = {}
    fits, errors, futures = {}, dict[Any, BaseException](), []
    try:
        for label, model in models.items():
            if executor is None:
                pending[label] = partial(_fit, model, options)
                continue
            try:
                # Bars from several workers would overwrite each other.
                futures.append(executor.submit(_fit, model, {"progressbar": False} | options))
                pending[label] = futures[-1].result
            except Exception as error:
                errors[label] = error
        for label, result in pending.items():
            try:
                fits[label] = result()
            except Exception as error:
                errors[label] = error
    except BaseException:
        for future in futures:
            future.cancel()
        raise
    return fits, errors


def _fit(model: Model, options: dict[str, Any]) -> Fit:
    return fitting.fit(model, **options)
