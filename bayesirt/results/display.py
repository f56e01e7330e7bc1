"""What was fitted and how it went, as facts to display."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesirt.data.display import summary
from bayesirt.errors import listing

if TYPE_CHECKING:
    from bayesirt.results.fit import Fit
    from bayesirt.results.tables import Results


def of_fit(fit: Fit) -> dict[str, str]:
    """The facts about a fit, by label, as plain text that is not yet escaped."""
    sizes, checks = fit.parameters.dataset.sizes, fit.diagnostics()
    evidence = ""
    if len(checks):
        smallest = checks[["ess_bulk", "ess_tail"]].min().min()
        evidence = f" (largest R-hat {checks['r_hat'].max():.3f}, smallest ESS {smallest:,.0f})"
    draws = f"{sizes['chain']} chains of {sizes['draw']:,}, sampler {fit.run['sampler']}"
    return _shared(fit) | {"draws": draws, "converged": _verdict(fit, evidence)}


def of_estimate(estimate: Results, loglik: float) -> dict[str, str]:
    """The facts about a maximum likelihood estimate."""
    return _shared(estimate) | {"log likelihood": f"{loglik:,.2f}", "converged": _verdict(estimate)}


def _shared(results: Results) -> dict[str, str]:
    specification, data = results.specification, summary(results.data)
    model = [specification.family, f"{specification.trait.name} trait"]
    if len(results.data.groups) > 1:
        model.append(f"pooling {specification.pooling!r}")
    if specification.dimensions:
        model.append(f"dimensions {listing(specification.dimensions)}")
    if extra := results.run.get("extra_terms"):
        model.append(f"added terms {listing(extra)}")
    weighted = "" if results.data.design is None else "weighted: "
    return {
        "model": ", ".join(model),
        **{label: data[label] for label in ("persons", "items", "groups")},
        "design": weighted + data["design"],
        "suspect items": data["suspect items"],
        "scale": str(results.run.get("scale")),
    }


def _verdict(results: Results, evidence: str = "") -> str:
    if results.converged:
        return f"yes{evidence}"
    return " ".join(
        [f"NO{evidence}: do not report these results.", *results.run.get("problems", [])]
    )
