"""Stan, through CmdStan: one process for each chain."""

import hashlib
import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_name("irt.stan")
# The last option links the main program that CmdStan already has, which takes minutes to rebuild.
OPTIONS = ["STANCFLAGS=--O1", "STAN_NO_RANGE_CHECKS=true", "STAN_FLAG_NO_RANGE_CHECKS="]
DATA = "N I D G M guessing exchangeable complete to_intercept to_prior y cell first group basis"


def build(cmdstan: Path, cache: Path) -> Path:
    """The model's executable, compiled unless the cache has it."""
    key = hashlib.sha256(f"{SOURCE.read_text()}{OPTIONS}{cmdstan}".encode()).hexdigest()
    program = cache / f"irt_{key[:12]}"
    if not program.exists():
        shutil.copy(SOURCE, program.with_suffix(".stan"))
        command = ["make", *OPTIONS, str(program)]
        subprocess.run(command, cwd=cmdstan, check=True, stdout=subprocess.DEVNULL)
    return program


def sample(problem: dict, plan: dict, program: Path, folder: Path) -> dict:
    """Two chains, stopped after `plan["seconds"]`."""
    data = {name: problem[name] for name in DATA.split()}
    data |= {name: data[name] + 1 for name in ("cell", "first", "group")}
    data_file = _json(folder / "data.json", data)
    with ThreadPoolExecutor(2) as pool:
        chains = [pool.submit(_chain, program, data_file, plan, k, problem) for k in range(2)]
    about = subprocess.run([program, "info"], capture_output=True, text=True, check=True).stdout
    version = ".".join(line.split()[-1] for line in about.splitlines()[:3])
    return {"chains": [chain.result() for chain in chains], "version": version}


def _json(path: Path, values: dict) -> Path:
    path.write_text(json.dumps({name: np.asarray(x).tolist() for name, x in values.items()}))
    return path


def _chain(program: Path, data: Path, plan: dict, k: int, problem: dict) -> dict:
    # Draws are read from a pipe as they come, so that a chain can be stopped and still timed.
    pipe, tune = data.with_name(f"chain{k}.csv"), plan["tune"] or 1000
    os.mkfifo(pipe)
    adapt, metric, start = "", "", ""
    if plan["starts"]:
        variances = [np.ravel(x, order="F") for x in plan["variances"].values()]
        file = _json(data.with_name(f"metric{k}.json"), {"inv_metric": np.concatenate(variances)})
        # With no window for the metric, only the step size adapts.
        adapt = f"adapt init_buffer=0 window=0 term_buffer={tune}"
        metric = f"metric_file={file} stepsize={plan['step']}"
        start = f"init={_json(data.with_name(f'start{k}.json'), plan['starts'][k])}"
    arguments = (
        f"sample num_warmup={tune} num_samples={plan['draws']} save_warmup=true {adapt} "
        f"algorithm=hmc engine=nuts max_depth={plan['depth']} {metric} random seed={k + 1} "
        f"{start} data file={data} output file={pipe} sig_figs=6 refresh=0"
    )
    quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
    with subprocess.Popen([program, *arguments.split()], **quiet) as process:
        threading.Thread(target=_release, args=(process, pipe), daemon=True).start()
        try:
            names, rows, seconds = _read(pipe, plan["seconds"])
        finally:
            process.kill()
    columns = np.array([name.split(".")[0] for name in names])
    draws = {
        name: rows[tune:, columns == name].reshape(len(rows[tune:]), *shape, order="F")
        for name, shape in problem["shapes"].items()
    }
    steps = rows[:, names.index("n_leapfrog__")]
    return {"seconds": seconds, "steps": steps, "tune": tune, "draws": draws}


def _release(process: subprocess.Popen, pipe: Path) -> None:
    """Wake the reader if the program fails before it opens the pipe."""
    if process.wait() > 0:
        os.close(os.open(pipe, os.O_RDWR))


def _read(pipe: Path, limit: float) -> tuple[list[str], np.ndarray, float]:
    with pipe.open() as file:
        lines = (line for line in file if not line.startswith("#"))
        names = next(lines).split(",")
        names = names[: names.index("z.1.1")]
        began, rows = time.perf_counter(), []
        for line in lines:
            rows.append(line.split(",", len(names))[:-1])
            if (seconds := time.perf_counter() - began) > limit:
                break
    return names, np.array(rows, float), seconds
