"""Size of the joint tests, and coverage within subgroups and of rates, when the truth is known.

Each cell is kept in the folder as it finishes, so that a run can be stopped and resumed.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import paribus as pb
from paribus.core.links import expit

OUTCOMES = {
    "mean": "y",
    "binary": "event",
    "rate": pb.Count(count="falls", person_time="years"),
    "time": pb.TimeToEvent(time="time", event="status", horizon=2),
}
FORMULAS = {"outcome_model": "a * g + x", "treatment_model": "x + g"}
ANALYSES = {
    "default": {},
    "tmle": FORMULAS,
    "iptw": {"estimator": "iptw"},
    "gformula": {"estimator": "gformula"},
    "iptw in the treated": {"estimator": "iptw", "population": "treated"},
    "bootstrap": {"estimator": "iptw", "interval": "bootstrap", "resamples": 200},
}
# The analysis, the rows, the arms, the subgroup's levels, and what else the data have.
CELLS = [
    ("default", 600, 3, 2, ""),
    *((name, rows, 3, 3, "") for name in ("tmle", "iptw", "gformula") for rows in (300, 2_000)),
    ("tmle", 150, 2, 2, ""),
    ("gformula", 1_500, 8, 2, ""),
    ("gformula", 1_500, 2, 10, ""),
    ("gformula", 1_200, 3, 2, "20 clusters"),
    ("gformula", 600, 3, 2, "imputed"),
    ("tmle", 600, 2, 3, "imputed"),
    ("bootstrap", 600, 3, 2, ""),
    # These are harder.
    ("gformula", 2_000, 2, 2, "short exposures imputed"),
    ("gformula", 600, 2, 3, "levels imputed"),
    ("tmle", 300, 3, 3, "very overdispersed"),
    ("iptw in the treated", 300, 2, 3, "weights"),
]
COLUMNS = {
    "Coverage, everyone": "coverage, everyone",
    "Coverage, levels": "coverage, levels",
    "Size, arms": "size, arms",
    "Size, subgroup": "size, subgroup",
}


def cohort(random, rows, arms, levels, feature):
    """The treatment is confounded and has no effect, so every difference is 0 and every hypothesis holds."""
    x, g, cluster = random.normal(size=rows), random.integers(levels, size=rows), np.arange(rows) % 20
    pull = np.outer(0.5 * x + 0.3 * (g == 0), np.linspace(-0.7, 0.7, arms))
    arm = np.argmax(pull + random.gumbel(size=(rows, arms)), axis=1)
    risk, years = 0.5 * x + 0.3 * (g == 0), random.uniform(0.3, 2, rows)
    if feature == "20 clusters":
        risk += 0.3 * random.normal(size=(20, arms))[cluster, arm]
    if feature == "short exposures imputed":
        years = random.lognormal(-0.5 * arm, 0.9)
    shape = 0.2 if feature == "very overdispersed" else 1
    ended, lost = random.exponential(4 * np.exp(-risk)), np.minimum(random.exponential(8 * np.exp(-0.3 * x)), 5)
    data = pd.DataFrame({"a": arm, "x": x, "g": np.array(list("abcdefghij"))[g], "cluster": cluster, "years": years})
    data = data.assign(
        y=2 * risk + random.normal(size=rows),
        event=1 * (random.random(rows) < expit(risk - 0.7)),
        falls=random.poisson(years * random.gamma(shape, 1 / shape, rows) * np.exp(risk)),
        time=np.minimum(ended, lost),
        status=1 * (ended < lost),
    )
    if feature == "imputed":
        for name in ("g", "y", "event", "falls"):
            data[name] = data[name].mask(random.random(rows) < expit(0.6 * x - 1.5))
        data["a"] = data["a"].mask(random.random(rows) < 0.1)
    if feature == "short exposures imputed":
        data["falls"] = data["falls"].mask(random.random(rows) < expit(-0.8 - 1.5 * np.log(years)))
    if feature == "levels imputed":
        data["g"] = data["g"].mask(random.random(rows) < expit(0.3 * data["y"] + 0.5 * arm - 1.3))
    return data.assign(weight=random.lognormal(0, 0.8, rows))


def replicate(index, name, rows, arms, levels, feature):
    data = cohort(np.random.default_rng([index, rows, arms, levels]), rows, arms, levels, feature)
    keys = {"20 clusters": {"cluster": "cluster"}, "weights": {"weights": "weight"}}.get(feature, {})
    question = pb.Question(
        outcome=list(OUTCOMES.values()), treatment="a", control=0, confounders=["x"], subgroups=["g"], **keys
    )
    imputation = {"imputation": {"datasets": 10, "iterations": 5}} if "imputed" in feature else {}
    try:
        result = pb.estimate(
            data, question, pb.Analysis(**ANALYSES[name], **imputation), seed=index, workers=1, progress=False
        )
    except pb.ParibusError:
        return None
    table = result.table.query("contrast == 'difference' and measure != 'rmst'").dropna(subset="lower")
    tests = result.tests.query("measure != 'rmst'").dropna(subset="p_value")
    covers = table.assign(value=(table["lower"] <= 0) & (table["upper"] >= 0))
    covers["what"] = np.where(table["subgroup"].isna(), "coverage, everyone", "coverage, levels")
    rejects = tests.assign(value=tests["p_value"] < 0.05)
    rejects["what"] = np.where(tests["subgroup"].isna(), "size, arms, ", "size, subgroup, ") + tests["contrast"]
    return pd.concat([covers, rejects])[["outcome", "what", "value"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1_000)
    parser.add_argument("--out", type=Path, default=Path("question-coverage"))
    parser.add_argument("--workers", type=int, default=-1)
    arguments = parser.parse_args()
    arguments.out.mkdir(exist_ok=True)
    print(f"| Analysis | Rows | Arms | Levels | With | {' | '.join(COLUMNS)} | Refused |\n{'|---' * 10}|")
    for cell in CELLS:
        slow = cell[0] in ("default", "bootstrap") or "imputed" in cell[-1]
        count = arguments.replicates // 2 if slow else arguments.replicates
        title = " ".join(map(str, cell)).strip()
        if not (path := arguments.out / f"{title} {count}.json").exists():
            found = Parallel(arguments.workers)(delayed(replicate)(index, *cell) for index in range(count))
            shares = pd.concat(found).groupby(["what", "outcome"])["value"].mean()
            stored = {what: own.droplevel(0).to_dict() for what, own in shares.groupby("what")}
            path.write_text(json.dumps({"refused": sum(one is None for one in found), "shares": stored}))
        stored = json.loads(path.read_text())
        ranges = (_range(stored["shares"], what) for what in COLUMNS.values())
        print(f"| {' | '.join(map(str, (*cell, *ranges, stored['refused'])))} |", flush=True)


def _range(shares, what):
    """Over the outcomes and, for a test, the scales."""
    found = [100 * share for name, own in shares.items() if name.startswith(what) for share in own.values()]
    return f"{min(found):.1f} to {max(found):.1f}" if found else ""


if __name__ == "__main__":
    main()
