"""18 simulated participants through `gazeserver run` and `analyze`, with no step by hand.

First whole free and fixed sessions with a planted sampling bias. Then the same sessions with second
choices from GLAM with known parameters. Last, free sessions with no bias. Needs 2 GB of scratch.
"""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from gazeserver.analysis.glam.model import Parameters
from tests.analysis.planting import plant_glam
from tests.scenario import gazeserver

PARTICIPANTS, BIAS = 18, 0.3


def output_of(*arguments):
    done = gazeserver(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_sessions(folder, conditions, bias, first_seed):
    def run(seed, session):
        name, condition = session
        options = f"--participant {name} --gaze sim --fast --seed {seed} --sim-bias {bias}".split()
        out = folder / f"{name}-{condition}"
        output_of("run", f"kaanders-exp2-{condition}", *options, "--out", out)

    sessions = [(name + 1, condition) for name in range(PARTICIPANTS) for condition in conditions]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(first_seed, first_seed + len(sessions)), sessions))


def analyze(folder, *options):
    return json.loads(output_of("analyze", folder, "--out", folder / "results", "--json", *options))


def planted_bias(folder):
    run_sessions(folder, ("free", "fixed"), BIAS, first_seed=0)
    result = analyze(folder, "--glam", "ml")
    yield "analyses not run", len(result["skipped"]), 0, 0
    for name in ("accuracy_gain", "sampling_bias", "sampling_bias_looked", "bias_growth"):
        yield f"planted: t of {name}", result["tests"][name]["t"], 2.2, np.inf
    terms = result["models"]["change_of_mind"]["terms"]
    yield "planted: z of bias on change of mind", terms["z_bias"]["z"], -np.inf, -1.96
    yield "planted: z of bias x fixed", terms["z_bias:fixed"]["z"], 1.96, np.inf
    yield "planted: t of gamma, free - fixed", result["tests"]["glam_gamma"]["t"], -np.inf, -2.2


def known_glam(folder):
    rng, known = np.random.default_rng(0), {}
    for name in range(1, PARTICIPANTS + 1):
        for condition, measure, gammas in ("free", "seen", (0.3, 1)), ("fixed", "shown", (0.9, 1)):
            nu, gamma, tau, ratio = rng.uniform(
                *np.transpose([(5e-5, 12e-5), gammas, (1, 2), (70, 130)])
            )
            known[name, condition] = true = Parameters(nu, gamma, tau, nu * ratio)
            plant_glam(folder / f"{name}-{condition}", true, measure, rng.integers(2**32))
    analyze(folder, "--only", "glam")
    fits = pd.read_csv(folder / "results/tables/exp2_glam.csv")
    truth = pd.DataFrame([known[key] for key in zip(fits.participant, fits.condition, strict=True)])
    for name in Parameters._fields:
        inside = truth[name].between(fits[f"{name}_low"], fits[f"{name}_high"])
        yield f"known {name}: share inside the 95% interval", inside.mean(), 0.8, 1
        # The median, since estimates from 63 trials have a long tail.
        yield (
            f"known {name}: median of found / true",
            (fits[name] / truth[name]).median(),
            0.85,
            1.15,
        )
    yield "known gamma: r with the found", fits.gamma.corr(truth.gamma), 0.85, 1


def no_bias(folder):
    run_sessions(folder, ["free"], 0, first_seed=100)
    tests = analyze(folder, "--only", "behaviour")["tests"]
    for name in ("sampling_bias", "sampling_bias_looked", "bias_growth"):
        yield f"none planted: p of {name}", tests[name]["p"], 0.05, 1


def main():
    missed = False
    for stages in ([planted_bias, known_glam], [no_bias]):
        with tempfile.TemporaryDirectory() as folder:
            for what, value, low, high in (it for stage in stages for it in stage(Path(folder))):
                miss = "" if low <= value <= high else "  MISS"
                print(f"{what:48}{value:8.3f}   target {low:g} to {high:g}{miss}", flush=True)
                missed |= bool(miss)
    return missed


if __name__ == "__main__":
    sys.exit(main())
