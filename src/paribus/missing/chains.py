"""Multiple imputation by chained equations (van Buuren et al. 2006)."""

from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.errors import FitError
from paribus.core.wording import quote
from paribus.missing.imputers.cart import cart
from paribus.missing.imputers.equation import Equation, Imputer
from paribus.missing.imputers.forest import forest
from paribus.missing.imputers.linear import linear
from paribus.missing.imputers.logistic import logistic
from paribus.missing.imputers.multinomial import multinomial
from paribus.missing.imputers.ordinal import ordinal
from paribus.missing.imputers.pmm import pmm
from paribus.missing.terms import Predictors, Terms, assemble
from paribus.missing.variables import Variable
from paribus.spec.imputation import Imputation

IMPUTERS: dict[str, Imputer] = {imputer.__name__: imputer for imputer in (linear, pmm, cart, forest)}


@dataclass(frozen=True)
class Link:
    """One incomplete variable's part in the chain."""

    place: int
    variable: Variable
    imputer: Imputer
    first_terms: Terms
    terms: Terms


@dataclass(frozen=True)
class Chain:
    predictors: Predictors
    links: list[Link]
    iterations: int

    @classmethod
    def of(cls, variables: list[Variable], imputation: Imputation) -> "Chain":
        predictors = Predictors(variables, imputation.grows_trees, imputation.interactions or 1)
        ready = [place for place, variable in enumerate(variables) if not len(variable.gaps)]
        incomplete = sorted(
            (place for place in range(len(variables)) if place not in ready),
            key=lambda place: (variables[place].role not in ("treatment", "outcome"), len(variables[place].gaps)),
        )
        links = []
        for turn, place in enumerate(incomplete):
            variable, first_terms = variables[place], predictors.main_effects(ready + incomplete[:turn])
            links.append(
                Link(place, variable, _imputer(variable, imputation), first_terms, predictors.for_target(place))
            )
        # With one incomplete variable, nothing changes from one pass to the next.
        return cls(predictors, links, (imputation.iterations or 1) if len(links) > 1 else 1)

    def run(self, random: np.random.Generator) -> tuple[list[Floats], Floats]:
        """Each link's imputed values, and their mean and SD by pass and link.

        The chain starts from a draw of each variable given those before it. From random values, near copies of
        one another would hold each other where they began.
        """
        columns, traces = self.predictors.observed.copy(), np.empty((self.iterations, len(self.links), 2))
        modes: dict[int, Floats | None] = {}
        if len(self.links) > 1:
            for link in self.links:
                self._draw(link, link.first_terms, columns, {}, random)
        for iteration in range(self.iterations):
            imputed = [self._draw(link, link.terms, columns, modes, random) for link in self.links]
            for turn, values in enumerate(imputed):
                deviations = values - (mean := values.sum() / len(values))
                traces[iteration, turn] = mean, np.sqrt(deviations @ deviations / len(values))
        return imputed, traces

    def _draw(
        self, link: Link, terms: Terms, columns: Floats, modes: dict[int, Floats | None], random: np.random.Generator
    ) -> Floats:
        variable = link.variable
        seen, wanted = (np.empty((len(rows), len(terms.parts))) for rows in (variable.seen, variable.gaps))
        assemble(columns, variable.seen, terms.parts, seen)
        assemble(columns, variable.gaps, terms.parts, wanted)
        levels, mode = len(variable.levels), modes.get(link.place)
        equation = Equation(seen, wanted, variable.target, levels, variable.ordered, terms.precision, mode)
        try:
            drawn = link.imputer(equation, random)
        except FitError as error:
            raise FitError(f"{quote(variable.column.name)} could not be imputed: {error}") from None
        modes[link.place] = equation.mode
        columns[variable.gaps, self.predictors.spans[link.place]] = self.predictors.encodings[link.place].columns(drawn)
        return variable.values(drawn)


def _imputer(variable: Variable, imputation: Imputation) -> Imputer:
    if imputation.grows_trees or not len(variable.levels):
        return IMPUTERS[imputation.method or ""]
    return logistic if len(variable.levels) == 2 else ordinal if variable.ordered else multinomial
