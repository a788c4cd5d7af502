"""Multiple imputation by chained equations (van Buuren et al. 2006)."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.errors import FitError
from paribus.core.wording import quote
from paribus.missing.cluster_effects import ClusterEffects
from paribus.missing.consequences import Consequence, consequences_if_curved, in_sequence
from paribus.missing.convergence import MOST_PASSES, passes_needed
from paribus.missing.imputers.cart import cart
from paribus.missing.imputers.equation import Equation, Imputer
from paribus.missing.imputers.forest import forest
from paribus.missing.imputers.linear import linear
from paribus.missing.imputers.logistic import logistic
from paribus.missing.imputers.multinomial import multinomial
from paribus.missing.imputers.ordinal import ordinal
from paribus.missing.imputers.pmm import pmm, poisson_pmm
from paribus.missing.smc_fcs import CANDIDATES, choose
from paribus.missing.state import Modes, State
from paribus.missing.terms import Predictors, Terms
from paribus.missing.variables import Variable, clusters_of
from paribus.spec.imputation import Imputation

IMPUTERS: dict[str, Imputer] = {imputer.__name__: imputer for imputer in (linear, pmm, cart, forest)}
_FEWEST_PLACEHOLDERS = 20  # Among its observed rows, for a model to learn what a missing time to an event means.
_MOST_REPEATS = 5


@dataclass(frozen=True)
class Link:
    """One incomplete variable's part in the chain."""

    place: int
    variable: Variable
    imputer: Imputer
    first_terms: Terms
    terms: Terms
    consequences: list[Consequence]  # If there are any, `terms` leaves them out and gives only candidates.
    stride: int  # It is drawn again in the last pass, and at this interval before it.
    fallbacks: "Sequence[tuple[Bools, Link]]" = ()  # Those of its missing rows that other links draw.

    @classmethod
    def of(cls, place: int, earlier: list[int], predictors: Predictors, imputer: Imputer, stride: int) -> "Link":
        """Those who lack a time to an event are drawn without it, if the variable is hardly ever observed in them."""
        variable = predictors.variables[place]

        def without(ignored: list[int]) -> Link:
            first_terms = predictors.main_effects([other for other in earlier if other not in ignored])
            consequences = consequences_if_curved(predictors, place, ignored)
            terms = predictors.for_target(place, [*ignored, *(in_sequence(predictors) if consequences else [])])
            return cls(place, variable, imputer, first_terms, terms, consequences, stride)

        unlearned = {
            other: one.has_placeholder[variable.missing]
            for other, one in enumerate(predictors.variables)
            if one.stand_in and np.count_nonzero(one.has_placeholder[variable.seen]) < _FEWEST_PLACEHOLDERS
        }
        if variable.is_of_clusters or not any(rows.any() for rows in unlearned.values()):
            return without([])
        patterns, pattern = np.unique(np.column_stack(list(unlearned.values())), axis=0, return_inverse=True)
        first, *others = (without(list(itertools.compress(unlearned, lacks))) for lacks in patterns)
        return replace(first, fallbacks=[(pattern == turn, link) for turn, link in enumerate(others, 1)])

    @property
    def repeats(self) -> int:
        """Its draws in a pass. Candidates come from a model of the completed rows, whose error these should halve."""
        share = len(self.variable.missing) / len(self.variable.column.values)
        return min(max(round(math.log(0.5, share)), 1), _MOST_REPEATS) if self.consequences else 1


@dataclass(frozen=True)
class Chain:
    predictors: Predictors
    links: list[Link]
    iterations: int
    needs_a_start: bool
    effects: ClusterEffects | None

    @classmethod
    def of(cls, variables: list[Variable], imputation: Imputation, cohort: Cohort) -> "Chain":
        cluster = clusters_of(cohort)
        predictors = Predictors(variables, imputation.grows_trees, imputation.interactions or 1)
        ready = [place for place, variable in enumerate(variables) if not len(variable.missing)]
        incomplete = sorted(
            (place for place in range(len(variables)) if place not in ready),
            key=lambda place: (variables[place].role not in ("treatment", "outcome"), len(variables[place].missing)),
        )
        links = []
        for turn, place in enumerate(incomplete):
            variable, earlier = variables[place], ready + incomplete[:turn]
            passes = max(passes_needed(cohort, variable.column.missing), 2)
            stride = max(min(imputation.iterations or 1, MOST_PASSES) // passes, 1)
            links.append(Link.of(place, earlier, predictors, _imputer(variable, imputation), stride))
        # With one plain link, nothing changes from one pass to the next.
        needs_a_start = len(links) > 1 or any(link.consequences or link.fallbacks for link in links)
        iterations = (imputation.iterations or 1) if needs_a_start else 1
        effects = None if cluster is None else ClusterEffects.of(cluster, predictors)
        return cls(predictors, links, iterations, needs_a_start, effects)

    def run(self, random: np.random.Generator, modes: Modes | None = None) -> tuple[list[Floats], Floats]:
        """Each link's imputed values, and their mean and SD by pass and link.

        The chain starts from a draw of each variable given those before it. From random values, near copies of
        one another would hold each other where they began. Its fits set out from `modes`, and leave theirs there.
        """
        state = State(self.predictors.observed.copy("F"), {} if modes is None else modes)
        traces = np.empty((self.iterations, len(self.links), 2))
        for link in self.links if self.needs_a_start else []:
            self._keep(link, self._next(link, state, random, is_first=True), state)
        state.variances.clear()
        for iteration in range(self.iterations):
            for turn, link in enumerate(self.links):
                for _ in range(0 if (self.iterations - 1 - iteration) % link.stride else link.repeats):
                    self._keep(link, self._next(link, state, random), state)
                values = link.variable.values(state.drawn[link.place])
                deviations = values - (mean := values.sum() / len(values))
                traces[iteration, turn] = mean, math.sqrt(deviations @ deviations / len(values))
        return [link.variable.values(state.drawn[link.place]) for link in self.links], traces

    def _next(self, link: Link, state: State, random: np.random.Generator, is_first: bool = False) -> Floats:
        if link.consequences and not is_first:
            candidates = np.vstack([state.drawn[link.place], self._draw(link, link.terms, CANDIDATES, state, random)])
            drawn = choose(candidates, link.place, link.consequences, self.predictors, state, random, self.effects)
        else:
            drawn = self._draw(link, link.first_terms if is_first else link.terms, 1, state, random)[0]
        for rows, other in link.fallbacks:
            drawn = np.where(rows, self._next(other, State(state.columns, {}, state.drawn), random, is_first), drawn)
        return drawn

    def _draw(self, link: Link, terms: Terms, times: int, state: State, random: np.random.Generator) -> Floats:
        """A row of draws for each of `times`, all from one draw of the parameters."""
        variable, effects, columns = link.variable, self.effects, state.columns
        key = link.place, "first" if terms is link.first_terms else "later"

        def impute(seen: Floats, wanted: Floats, target: Floats, precision: Floats) -> Floats:
            levels, mode = len(variable.levels), state.modes.get(key)
            equation = Equation(seen, wanted, target, levels, variable.ordered, precision, mode, times)
            try:
                drawn = link.imputer(equation, random)
            except FitError as error:
                raise error.within(f"{quote(variable.column.name)} could not be imputed: ") from None
            state.modes[key] = equation.mode
            return drawn

        if effects and variable.is_of_clusters:
            means, precision, values = effects.between(link.place, terms, columns)
            if (lacking := np.isnan(values)).any():
                values[lacking] = impute(means[~lacking], means[lacking], values[~lacking], precision)
            return values[None, effects.cluster[variable.missing]]
        rows, target = variable.seen, variable.target
        if times > 1:  # A model of candidates lacks the outcome, so the observed rows alone may not be typical.
            rows, target = np.append(rows, variable.missing), np.append(target, state.drawn[link.place])
        seen, wanted, precision = terms.of(columns, rows), terms.of(columns, variable.missing), terms.precision
        if effects:
            targets, arm = columns[rows, self.predictors.spans[link.place]], self._arm(link, state)
            more, precision = effects.widened(
                terms, columns, rows, seen, targets, link.place, state.variances, random, arm=arm
            )
            seen, wanted = np.hstack([seen, more[rows]]), np.hstack([wanted, more[variable.missing]])
        return impute(seen, wanted, target, precision).reshape(times, -1)

    def _arm(self, link: Link, state: State) -> Ints | None:
        """Each row's, if the link is an outcome's and clusters hold several."""
        treatment = self.predictors.variables[0]
        if link.variable.role != "outcome" or treatment.is_of_clusters:
            return None
        arm = np.zeros(len(state.columns), np.int64)
        arm[treatment.seen], arm[treatment.missing] = treatment.target, state.drawn.get(0, 0)
        return arm

    def _keep(self, link: Link, drawn: Floats, state: State) -> None:
        encoded = self.predictors.encodings[link.place].columns(drawn)
        state.columns[link.variable.missing, self.predictors.spans[link.place]] = encoded
        state.drawn[link.place] = drawn


def _imputer(variable: Variable, imputation: Imputation) -> Imputer:
    if imputation.grows_trees or not len(variable.levels):
        return poisson_pmm if variable.is_counted and not imputation.grows_trees else IMPUTERS[imputation.method or ""]
    return logistic if len(variable.levels) == 2 else ordinal if variable.ordered else multinomial
