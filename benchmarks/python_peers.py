"""cleverly and DoubleML, for forests.py and default.py. Usage: python python_peers.py JOB.json ANSWER.json

For forests.py their learners are averaged with equal weights. Stacking them would nest a second cross-validation, which
paribus does not need, and so would not be the same work.
"""

import json
import re
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression


def learners(seed: int) -> tuple[VotingRegressor, VotingClassifier]:
    forest = {"n_estimators": 500, "max_features": "sqrt", "random_state": seed}
    outcome = [DummyRegressor(), LinearRegression(), RandomForestRegressor(min_samples_split=6, **forest)]
    logistic = LogisticRegression(C=np.inf, solver="newton-cholesky")
    treatment = [DummyClassifier(), logistic, RandomForestClassifier(min_samples_split=11, **forest)]
    first, second = ([(type(one).__name__, one) for one in library] for library in (outcome, treatment))
    return VotingRegressor(first), VotingClassifier(second, voting="soft")


def with_cleverly(package: Any, cohort: pd.DataFrame, seed: int) -> tuple[float, float]:
    design = package.PointTreatment(outcome="y", treatment="a", adjustment=tuple(cohort.columns.drop(["y", "a"])))
    effect, (outcome, treatment) = package.CausalStudy(cohort, design=design).identify(package.ATE()), learners(seed)
    bounds = (cohort["y"].min(), cohort["y"].max())
    found = effect.estimate(outcome_learner=outcome, treatment_learner=treatment, q_bounds=bounds, random_state=seed)
    return found["ate"].psi, found["ate"].std_error


def with_doubleml(package: Any, cohort: pd.DataFrame, seed: int) -> tuple[float, float]:
    np.random.seed(seed)  # noqa: NPY002  Its folds draw on the global generator.
    fitted = package.DoubleMLIRM(package.DoubleMLData(cohort, "y", "a"), *learners(seed), n_folds=10).fit()
    return fitted.coef[0], fitted.se[0]


def with_lightgbm(package: Any, cohort: pd.DataFrame, seed: int) -> tuple[float, float]:
    """Both packages' defaults: five folds, and 100 trees of 31 leaves."""
    import lightgbm

    np.random.seed(seed)  # noqa: NPY002
    outcome = lightgbm.LGBMClassifier if cohort["y"].nunique() == 2 else lightgbm.LGBMRegressor
    models = (kind(verbose=-1, n_jobs=1) for kind in (outcome, lightgbm.LGBMClassifier))
    data = package.DoubleMLData.from_arrays(
        *(part.to_numpy() for part in (cohort.drop(columns=["y", "a"]), cohort["y"], cohort["a"]))
    )
    fitted = package.DoubleMLIRM(data, *models).fit()
    return fitted.coef[0], fitted.se[0]


warnings.filterwarnings("ignore", "The estimated nu2")  # About DoubleML's sensitivity analysis, which is not used.
WORK = {"cleverly": with_cleverly, "doubleml": with_doubleml, "lightgbm": with_lightgbm}

if __name__ == "__main__":
    job, runs = json.loads(Path(sys.argv[1]).read_text()), []
    name, data = job["work"].lower(), pd.read_csv(job["data"])
    work, loaded = WORK[name], __import__("cleverly" if name == "cleverly" else "doubleml")
    while sum(one["seconds"] for one in runs) < job["seconds"]:
        started = time.process_time()
        estimate, se = work(loaded, data, len(runs) + 1)
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
        runs.append({"seconds": time.process_time() - started, "estimate": estimate, "se": se, "memory": peak})
    Path(sys.argv[2]).write_text(json.dumps(runs))
