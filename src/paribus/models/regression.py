"""Generalised linear models, and how their own sampling error reaches an estimate."""

from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints, by_term, in_own_arm
from paribus.core.cached import cached_property
from paribus.core.links import expit
from paribus.core.notes import Count, Note
from paribus.core.records import Family
from paribus.learners.columns import cross_products
from paribus.learners.likelihoods import exponential_means, poisson_regression
from paribus.learners.logistic import Logistic
from paribus.learners.newton import cholesky, converged, enough_gain, predict, regress, solve
from paribus.learners.refits import held_out_predictors

CERTAIN = 1e-7  # A fitted probability nearer than this to 0 or 1 is a sign of separation.
_WILD = 100  # A predicted count this many times the highest fitted one is held to that.


def single_shifts(design: Floats) -> Floats | None:
    """What each arm adds to a row of the design, against the control arm, if that is the same for every row."""
    is_single = all(np.ptp(term[1:] - term[0], axis=1).max() < 1e-8 for term in design.transpose(2, 0, 1))
    return design[:, 0] - design[0, 0] if is_single else None


def separation_notes(model: str, rows: int, unit: str = "participant") -> list[Note]:
    template = "{model} predicts {rows} with certainty (separation)."
    return [Note("separation", template, model=model, rows=Count(rows, unit))] if rows else []


@dataclass(frozen=True)
class Regression:
    """An unpenalised GLM. Its design has a layer for each setting of the treatment, or just one."""

    design: Floats
    seen: Floats  # Each row of the design in the layer that it was seen in.
    outcome: Floats
    weight: Floats
    family: Family
    coefficients: Floats

    @classmethod
    def fit(cls, design: Floats, layer: Ints, outcome: Floats, weight: Floats, family: Family) -> "Regression":
        seen = design[0] if len(design) == 1 else in_own_arm(design.T, layer).T
        if family == "poisson":
            return PoissonRegression(design, seen, outcome, weight, family, poisson_regression(seen, outcome, weight))
        return cls(design, seen, outcome, weight, family, regress(seen, outcome, weight, family == "binomial"))

    @property
    def binary(self) -> bool:
        return self.family == "binomial"

    def held_out(self, fold: Ints) -> Floats:
        """Each row's predictions from a fit that has not seen its fold."""
        start = self.coefficients * (self.binary and not self.separated)
        data = Logistic(by_term(self.seen), self.outcome, self.weight)
        design, enough = np.ascontiguousarray(self.design.transpose(2, 0, 1)), self.binary * enough_gain(self.weight)
        predictors = converged(held_out_predictors(design, data, start, fold, enough)).T
        return expit(predictors) if self.binary else predictors

    @cached_property
    def predictions(self) -> Floats:
        return predict(self.design, self.coefficients, self.binary).T

    @cached_property
    def fitted(self) -> Floats:
        return self.predictions[:, 0] if len(self.design) == 1 else predict(self.seen, self.coefficients, self.binary)

    @cached_property
    def separated(self) -> int:
        """The rows that it predicts with certainty."""
        if not self.binary:
            return 0
        return int(np.count_nonzero(((self.fitted < CERTAIN) | (self.fitted > 1 - CERTAIN)) & (self.weight > 0)))

    @property
    def wild(self) -> int:
        """The rows for which it predicts something absurd under some arm."""
        return 0

    def notes(self, model: str, unit: str = "participant") -> list[Note]:
        template = "{model} extrapolates to absurd counts for {rows}, which were held to the highest fitted count."
        wild = [Note("wild_counts", template, model=model, rows=Count(self.wild, "participant"))] if self.wild else []
        return separation_notes(model, self.separated, unit) + wild

    @property
    def effect_scale(self) -> str:
        return "odds ratio" if self.binary else "difference"

    def slope(self, predictions: Floats) -> Floats:
        """The derivative of predictions in the linear predictor."""
        return predictions * (1 - predictions) if self.binary else np.ones_like(predictions)

    @cached_property
    def slopes(self) -> Floats:
        return self.slope(self.predictions)

    def gradient_of_means(self, share: Floats) -> Floats:
        """That of each layer's predictions, averaged by `share`."""
        return np.array([(share * slope) @ layer for layer, slope in zip(self.design, self.slopes.T, strict=True)]).T

    def per_score(self, gradient: Floats) -> Floats:
        """How parameters with this gradient move with the score equations."""
        return np.array([solve(self._factor, column) for column in by_term(gradient)]).T

    @cached_property
    def _factor(self) -> Floats:
        return cholesky(cross_products(by_term(self.seen), self.curvature))

    @property
    def leverage(self) -> Floats:
        """How far each row's fitted value follows its own outcome."""
        inverse = self.per_score(np.eye(len(self.coefficients)))
        return np.asarray(self.curvature * np.einsum("tr,tr->r", inverse @ self.seen.T, self.seen.T))

    @property
    def curvature(self) -> Floats:
        return self.weight * self.slope(self.fitted)

    def response(self, per_score: Floats) -> Floats:
        """How those parameters move with each row's outcome."""
        response: Floats = (self.weight * (per_score.T @ self.seen.T)).T
        return response

    def influence(self, per_score: Floats) -> Floats:
        influence: Floats = (self.outcome - self.fitted)[:, None] * self.response(per_score)
        return influence

    def influence_through(self, slopes: Floats, response: Floats) -> Floats:
        """What it adds to parameters whose derivative in a row's predictions is `slopes` times `response`.

        Their shapes are (rows, layers) and (rows, parameters).
        """
        by_layer = zip(self.design, (slopes * self.slopes).T, strict=True)
        gradient = np.asarray(sum((response.T * slope) @ layer for layer, slope in by_layer)).T
        return self.influence(self.per_score(gradient))


@dataclass(frozen=True)
class PoissonRegression(Regression):
    """Only its mean is used. Variances come from the residuals, so the counts may be overdispersed."""

    def held_out(self, fold: Ints) -> Floats:
        predictions, start = np.empty_like(self.predictions), None if self.separated else self.coefficients
        for own in fold == np.arange(fold.max() + 1)[:, None]:
            fitted = poisson_regression(self.seen, self.outcome, self.weight * ~own, start)
            predictions[own] = exponential_means(self.design[:, own], fitted).T
        # One row far from the others can be extrapolated to a count beyond any that was seen.
        return np.asarray(np.minimum(predictions, self.outcome.max()))

    @cached_property
    def predictions(self) -> Floats:
        return np.where(self._is_wild, self._highest, self._as_modelled)

    @cached_property
    def slopes(self) -> Floats:
        return np.where(self._is_wild, 0, self._as_modelled)

    @cached_property
    def _as_modelled(self) -> Floats:
        return exponential_means(self.design, self.coefficients).T

    @cached_property
    def _highest(self) -> float:
        return float(self.fitted[self.weight > 0].max())

    @cached_property
    def _is_wild(self) -> Bools:
        """A group with no events sends coefficients towards infinity, and a group that an arm lacks may borrow one."""
        return self._as_modelled > _WILD * self._highest

    @property
    def wild(self) -> int:
        return int(np.count_nonzero(self._is_wild.any(axis=1)))

    @cached_property
    def fitted(self) -> Floats:
        return exponential_means(self.seen, self.coefficients) * (self.weight > 0)

    @cached_property
    def separated(self) -> int:
        return int(np.count_nonzero((self.fitted < CERTAIN * (self.outcome.mean() or 1)) & (self.weight > 0)))

    @property
    def effect_scale(self) -> str:
        return "ratio"

    def slope(self, predictions: Floats) -> Floats:
        return predictions
