"""The demonstration: does quitting smoking make people gain weight?"""

from paribus.spec.analysis import Analysis
from paribus.spec.plan import Plan
from paribus.spec.question import Question

INTRODUCTION = """\
NHEFS followed 1,629 smokers from 1971 to 1982. Did those who quit (qsmk) gain more weight, in kg
(wt82_71), than if they had gone on smoking? Hernán and Robins find 3.4 to 3.5 kg.
"""

PLAN = Plan(
    seed=1,
    question=Question(
        outcome="wt82_71",
        treatment="qsmk",
        confounders=["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"],
        categorical=["education", "exercise", "active"],
    ),
    analysis={"primary": Analysis(), "crude": Analysis(estimator="unadjusted", missing="complete_case")},
)
