"""The analysis of peers/lsat7_script.py with bayesirt, and the same arguments."""

import json
import sys

import numpy as np

import bayesirt as irt

priors = {"a": irt.Prior("LogNormal", mu=0, sigma=0.5), "b": irt.Prior("Normal", mu=0, sigma=2)}
model = irt.Model(irt.read(sys.argv[1]), priors=priors)
fit = irt.fit(model, draws=int(sys.argv[2]), random_seed=1, progressbar=False)
items = fit.items()
table = {
    "mean": np.r_[items["a"], items["b"]],
    "sd": np.r_[items["a_se"], items["b_se"]],
    "ess_bulk": fit.diagnostics()["ess_bulk"].filter(regex=r"^[ab]\["),
}
print(json.dumps({name: list(x) for name, x in table.items()}))
