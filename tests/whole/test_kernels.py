"""Rules that compiled code must keep."""

import importlib
import os
import pkgutil
import subprocess
import sys

from numba.extending import is_jitted

import paribus

FIT = """
import numpy as np, paribus as pb
from paribus.spec.support import LEARNERS
import paribus.learners.forest as forest
forest.TREES = 50
cohort = pb.datasets.nhefs()[:90]
question = pb.Question(outcome="death", treatment="qsmk", confounders=["age", "sex"])
analyses = {"learned": pb.Analysis(outcome_model=LEARNERS, treatment_model=["glm"], folds=2)}
analyses |= {name: pb.Analysis(estimator="matching", algorithm=name) for name in ("optimal", "generalized")}
result = pb.estimate(cohort, question, analyses, seed=1, workers=1, progress=False)
print(*result.table["estimate"].round(4), *result.learners["risk"].round(4))
"""


def test_a_kernel_calls_only_kernels_of_its_own_file():
    """numba's cache would not notice a change in another file."""
    names = [
        module.name for module in pkgutil.walk_packages(paribus.__path__, "paribus.") if "__main__" not in module.name
    ]
    kernels = [one.py_func for name in names for one in vars(importlib.import_module(name)).values() if is_jitted(one)]
    assert len(kernels) > 15
    for function in kernels:
        for called in filter(is_jitted, map(function.__globals__.get, function.__code__.co_names)):
            assert called.py_func.__module__ == function.__module__


def test_kernels_give_the_same_answers_as_plain_python():
    """Run that way, every index is checked against its array's bounds."""
    compiled, plain = (
        subprocess.check_output([sys.executable, "-c", FIT], env=os.environ | {"NUMBA_DISABLE_JIT": flag})
        for flag in "01"
    )
    assert b"nan" not in plain
    assert compiled == plain
