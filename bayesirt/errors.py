"""What the package raises and warns about."""

from collections.abc import Iterable


class DataError(ValueError):
    """The data cannot be used as given. The message names the place, the value and the fix.

    Examples
    --------
    >>> import bayesirt as irt
    >>> try:
    ...     irt.read([[0, 1], [1, 9]])
    ... except irt.DataError:
    ...     print("refused")
    refused
    """


class ModelError(ValueError):
    """The model, or an option, cannot be used as given. The message names it and the fix.

    Examples
    --------
    >>> import bayesirt as irt
    >>> try:
    ...     irt.Model(irt.datasets.lsat7(), "4pl")
    ... except irt.ModelError:
    ...     print("refused")
    refused
    """


class DataWarning(UserWarning):
    """The data can be fitted, but some items look mistaken: reversed, constant or unanswered.

    Examples
    --------
    >>> import warnings, bayesirt as irt
    >>> with warnings.catch_warnings(action="ignore", category=irt.DataWarning):
    ...     model = irt.Model([[0, 1, 1], [1, 0, 1], [1, 1, 1]])
    """


class ConvergenceWarning(UserWarning):
    """A fit failed its own checks, so its results should not be reported.

    Examples
    --------
    >>> import warnings, bayesirt as irt
    >>> with warnings.catch_warnings(action="error", category=irt.ConvergenceWarning):
    ...     fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    """


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message, and count the rest."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
