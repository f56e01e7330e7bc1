"""The `bayesirt` command.

Whatever takes long to import is imported where it is needed, so that help and errors come at once.
"""

import inspect
import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, get_args

import typer

from bayesirt.errors import ConvergenceWarning, DataError, DataWarning, ModelError
from bayesirt.model import files, notation
from bayesirt.model.keywords import FitKeywords, ScoreKeywords
from bayesirt.output import Destination

REFUSED, NOT_CONVERGED, INTERRUPTED = 2, 3, 130
_LISTS = ("items", "groups", "replicates", "reference_item")
_TABLES, _TABLES_OR_FILES = ("codes", "priors"), ("key", "dimensions")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda token: token.replace("_", "-"),
    },
)
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]


def _with_flags(keywords: Any) -> Callable[[Callable], Callable]:
    """Give a command a flag for each keyword, in place of its ``**flags``."""

    def decorate(command: Any) -> Callable:
        *own, _ = inspect.signature(command).parameters.values()
        flags = [_flag(name, part) for part in keywords.__bases__ for name in part.model_fields]
        command.__signature__ = inspect.Signature([*own, *flags])
        command.__annotations__ = {each.name: each.annotation for each in (*own, *flags)}
        return command

    return decorate


def _flag(name: str, part: Any) -> inspect.Parameter:
    field = part.model_fields[name]
    kinds = set(get_args(field.annotation)) - {NoneType}
    kind: Any = kinds.pop() if kinds in ({bool}, {int}, {float}) else str
    kind = list[str] if name in (*_LISTS, *_TABLES, *_TABLES_OR_FILES) else kind
    flag = name.replace("_", "-")
    option = typer.Option(
        f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}",
        help=field.description,
        metavar="<str>" if kind == list[str] else None,
        rich_help_panel=part.__doc__,
        show_default=False,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _values(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, with the values that a model file would hold."""
    return {name: _value(name, x) for name, x in flags.items() if x is not None and x != []}


def _value(name: str, given: Any) -> Any:
    if name in _LISTS:
        names = notation.as_names(given)
        return names[0] if len(names) == 1 else names
    if name in _TABLES_OR_FILES and len(given) == 1 and not set(given[0]) & set("={"):
        return given[0]
    return notation.as_table(given, name) if isinstance(given, list) else given


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"bayesirt {version('bayesirt')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Bayesian item response theory: fit a model, or score new persons."""


@app.command()
@_with_flags(FitKeywords)
def fit(
    source: Annotated[
        str | None, typer.Argument(help="A model file (.toml) or a file of answers.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the results.")] = None,
    overwrite: Overwrite = False,
    report: Annotated[bool, typer.Option(help="Whether to write report.html.")] = True,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the data and the model.")
    ] = False,
    **flags: Any,
) -> None:
    """Fit a model, and write fit.nc, items.csv, groups.csv, persons.csv and report.html.

    Flags override a model file. Exits with 2 on bad input, and 3 if the fit did not converge.
    """
    with _plain_messages():
        keywords = _fit_keywords(source, _values(flags))
        if dry_run:
            typer.echo(_described(keywords))
            return
        if out is None:
            raise ModelError("Name the folder for the results with --out, or give --dry-run.")
        from bayesirt import jobs

        destination = Destination(out.expanduser(), jobs.FIT_FILES, overwrite)
        destination.check(files.named_files(keywords))
        if not jobs.fit(keywords, destination, report, typer.echo):
            raise typer.Exit(NOT_CONVERGED)


@app.command()
@_with_flags(ScoreKeywords)
def score(
    calibration: Annotated[Path, typer.Argument(help="A saved fit (fit.nc) or an item table.")],
    data: Annotated[Path, typer.Argument(help="The file of the new persons' answers.")],
    out: Annotated[Path, typer.Option(help="The CSV file for the scores.")],
    overwrite: Overwrite = False,
    **flags: Any,
) -> None:
    """Score new persons. A saved fit's codes, key and column roles apply to their file."""
    with _plain_messages():
        keywords, out = ScoreKeywords.checked(_values(flags)), out.expanduser()
        if out.suffix.lower() not in ("", ".csv", ".txt"):
            raise ModelError(f"--out is {out}, but the scores are written as CSV. End it in .csv.")
        calibration = calibration / "fit.nc" if calibration.is_dir() else calibration
        destination = Destination(out.parent, (out.name,), overwrite)
        destination.check([calibration, data, *files.named_files(keywords)])
        from bayesirt import jobs

        jobs.score(calibration, data, keywords, destination, typer.echo)


def _fit_keywords(source: str | None, flags: dict[str, Any]) -> FitKeywords:
    if source is None or source.lower().endswith(".toml"):
        return files.load_keywords(source, flags)
    if "data" in flags:
        raise ModelError(f"Both {source} and --data name the answers. Keep one.")
    return files.load_keywords(None, flags | {"data": source})


def _described(keywords: FitKeywords) -> str:
    from bayesirt import jobs

    return jobs.describe(jobs.prepare(keywords))


@contextmanager
def _plain_messages() -> Iterator[None]:
    """Show each warning and each expected error as one line, with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every console has θ.
    try:
        with warnings.catch_warnings():
            for category in (DataWarning, ConvergenceWarning):
                warnings.simplefilter("default", category)
            warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
            yield
    except (DataError, ModelError) as error:
        raise _exit(REFUSED, error) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else error
        raise _exit(REFUSED, message) from None
    except KeyboardInterrupt:
        raise _exit(INTERRUPTED, "Interrupted.") from None


def _exit(code: int, message: object) -> typer.Exit:
    _say("Error", message)
    return typer.Exit(code)


def _say(kind: str, message: object) -> None:
    # A progress bar may have the line.
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""
    typer.echo(f"{clear}{kind}: {' '.join(str(message).splitlines())}", err=True)
