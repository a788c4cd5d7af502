"""Prediction problems for the tests of learners."""

import numpy as np

from paribus.core.streams import Stream
from paribus.learners.problem import Problem, collapse
from paribus.learners.super_learner import LEARNERS


def problem_of(features, outcome, weight=None, cluster=None, new=None, merge=True):
    """The problem, and the patterns of the new rows or else of its own. Without `merge` no rows are collapsed."""
    features, outcome = np.asarray(features, float), np.asarray(outcome, float)
    everything = features if new is None else np.vstack([features, new])
    patterns, pattern = (
        collapse(everything) if merge else (np.ascontiguousarray(everything), np.arange(len(everything)))
    )
    cluster = np.arange(len(outcome)) if cluster is None else cluster
    problem = Problem.of(
        patterns,
        pattern[: len(outcome)],
        outcome,
        binary=set(outcome) <= {0, 1},
        weight=np.ones(len(outcome)) if weight is None else np.asarray(weight, float),
        cluster=cluster,
        turn=cluster,
        folds=10,
    )
    return problem, pattern if new is None else pattern[len(outcome) :]


def predictions(learner, features, outcome, **keys):
    problem, wanted = problem_of(features, outcome, **keys)
    return LEARNERS[learner](problem.training(), wanted, Stream(1))


def draw(binary, rows=400, seed=0):
    """Features with many repeated rows, and an outcome with a curve and an interaction."""
    random = np.random.default_rng(seed)
    features = np.column_stack([random.integers(0, 12, rows), random.integers(0, 2, (rows, 3))]).astype(float)
    signal = np.sin(features[:, 0] / 2) + 1.5 * features[:, 1] * features[:, 2] - features[:, 3]
    outcome = random.random(rows) < 1 / (1 + np.exp(-signal)) if binary else signal + random.normal(size=rows)
    return features, outcome.astype(float)
