"""A whole analysis by hand, as a script: `python lsat7_script.py ANSWERS.csv DRAWS`."""

import json
import sys

import arviz as az
import nutpie
import pandas as pd
import pymc as pm

y = pd.read_csv(sys.argv[1]).to_numpy()
with pm.Model() as model:
    a = pm.LogNormal("a", 0, 0.5, shape=y.shape[1])
    d = pm.Normal("d", 0, 2 * a)
    pm.Deterministic("b", d / a)
    theta = pm.Normal("theta", shape=(len(y), 1))
    pm.Bernoulli("y", logit_p=a * theta - d, observed=y)
compiled = nutpie.compile_pymc_model(model, var_names=["a", "b"])
trace = nutpie.sample(compiled, draws=int(sys.argv[2]), chains=2, seed=1, progress_bar=False)
table = az.summary(trace, var_names=["a", "b"], round_to="none")
print(json.dumps(table[["mean", "sd", "ess_bulk"]].to_dict("list")))
