"""The predictors of each imputation model: the other variables' columns, and products and powers of them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats, Ints, by_term
from paribus.core.cached import cached_property
from paribus.core.compiled import kernel
from paribus.core.errors import DataError
from paribus.core.limits import design_too_large
from paribus.core.memory import refuse_if_short_of_memory
from paribus.core.wording import counted, quote
from paribus.missing.variables import Variable
from paribus.models.design import COPIES_FOR_A_FIT

_BINS = 256
_BLOCK = 1_024  # Rows at a time, so that the main effects are still in the cache for their products.
_MOST_PRODUCTS = 300
# Among many variables, any one confounder matters little, and the products in its model less.
_MANY_TERMS, _FEW_PRODUCTS = 25, 80
_MOST_PARAMETERS = 600  # Of a multinomial model, past which it gets no more products.
_MOST_CELLS = 100_000_000
_ROWS_PER_PRODUCT = 3
PRECISION = 1 / 2.5**2  # Of a coefficient, for a change of two SDs or of level (Gelman et al. 2008).
_PRODUCTS_PER_PRECISION = 40  # Together, however many products there are, they may explain only so much.


@dataclass(frozen=True)
class Encoding:
    """How a variable's values, given as in its `target`, become columns."""

    variable: Variable
    indicators: bool
    edges: Floats | None  # For trees, those of its bins.
    centre: Floats
    scale: float
    limits: tuple[float, float]

    @classmethod
    def of(cls, variable: Variable, for_trees: bool) -> "Encoding":
        levels, target = len(variable.levels), variable.places()
        indicators = levels > 2 and variable.column.categorical_by_default and not (for_trees and variable.ordered)
        if indicators:
            shares = np.bincount(target.astype(np.int64))[1:] / len(target)
            return cls(variable, True, None, 0 * shares if for_trees else shares, 1, (0, 1))
        if for_trees and levels == 2:
            return cls(variable, False, None, np.zeros(1), 1, (0, 1))
        if for_trees:
            distinct = np.unique(target)
            edges = distinct[np.unique(np.arange(1, _BINS) * len(distinct) // _BINS)]
            return cls(variable, False, edges[edges > distinct[0]], np.zeros(1), 1, (0, _BINS))
        values = target if levels == 2 else variable.as_predictor(target)
        scale = 1 if levels == 2 else 2 * float(values.std())
        return cls(variable, False, None, np.array([values.mean()]), scale, (values.min(), values.max()))

    @property
    def width(self) -> int:
        return len(self.centre)

    def columns(self, places: Floats) -> Floats:
        if self.indicators:
            return np.asarray((places[:, None] == np.arange(1, self.width + 1)) - self.centre)
        if self.edges is not None:
            return np.searchsorted(self.edges, places, side="right")[:, None].astype(np.float64)
        if len(self.variable.levels) != 2:
            # A draw far outside the data could otherwise grow from pass to pass, through the products.
            places = self.variable.as_predictor(places).clip(*self.limits)
        return (places[:, None] - self.centre) / self.scale


@dataclass(frozen=True)
class Terms:
    """Main effects, and then products of those."""

    parts: Ints  # For each term, the columns to multiply. Column 0, which is 1, fills spare places.
    precision: Floats

    def of(self, columns: Floats, rows: Ints) -> Floats:
        """The design of these rows, from the current values of the terms' parts."""
        design = np.empty((len(self.parts), len(rows)))
        _assemble(by_term(columns), rows, self.parts, design)
        return design.T


class Predictors:
    def __init__(self, variables: list[Variable], for_trees: bool, interactions: int) -> None:
        self.variables, self.for_trees = variables, for_trees
        self.encodings = [Encoding.of(variable, for_trees) for variable in variables]
        edges = np.cumsum([1, *(encoding.width for encoding in self.encodings)]).tolist()
        self.spans = [slice(first, end) for first, end in itertools.pairwise(edges)]
        if reason := design_too_large(len(variables[0].column.values), edges[-1]):
            raise DataError(
                f"The imputation model is too large: {reason}.\nUse fewer auxiliary variables, or group levels."
            )
        refuse_if_short_of_memory(
            "The imputation model", COPIES_FOR_A_FIT * len(variables[0].column.values) * edges[-1]
        )
        self.observed = np.zeros((len(variables[0].column.values), edges[-1]), order="F")
        self.observed[:, 0] = 1
        for variable, encoding, span in zip(variables, self.encodings, self.spans, strict=True):
            self.observed[~variable.column.missing, span] = encoding.columns(variable.places())
        self._products = list(itertools.islice(self._all_products(interactions), 4 * _MOST_PRODUCTS))
        self.cut_short: list[str] = []  # The variables whose models have no room for all the products.

    def main_effects(self, among: list[int]) -> Terms:
        columns = [0, *(column for place in among for column in self.columns_of(place))]
        return Terms(np.array(columns)[:, None], np.append(1e-4, np.full(len(columns) - 1, PRECISION)))

    def has_powers(self, place: int) -> bool:
        return (self.spans[place].start,) * 2 in self._products

    def for_target(self, place: int, without: Sequence[int] = (), about: int | None = None) -> Terms:
        """`about` is the confounder that the model is for, if it is not the target."""
        variable, without = self.variables[place], [place, *without]
        main = self.main_effects([other for other in range(len(self.variables)) if other not in without])
        if self.for_trees:
            return main
        terms, rows = len(main.precision), len(variable.seen)
        equations = 1 if variable.ordered else len(variable.levels) - 1
        if reason := design_too_large(1, terms * equations) or (not len(variable.levels) and rows < terms + 3):
            found = reason if isinstance(reason, str) else f"it has {terms} terms for {counted(rows, 'observed value')}"
            raise DataError(
                f"The model to impute {quote(variable.column.name)} is too large: {found}.\n"
                'Use fewer auxiliary variables, group levels, or set the imputation\'s method to "cart".'
            )
        own = {column for other in without for column in self.columns_of(other)}
        products = [parts for parts in self._products if own.isdisjoint(parts)]
        most_terms = min(_MOST_PARAMETERS // equations, _MOST_CELLS // len(self.observed), rows // _ROWS_PER_PRODUCT)
        is_minor = terms > _MANY_TERMS and (about is not None or variable.role in ("confounder", "auxiliary"))
        room = max(0, min(_FEW_PRODUCTS if is_minor else _MOST_PRODUCTS, most_terms - terms))
        if about is not None and len(products) > room:  # Its powers and its products with the treatment must stay.
            column, arms = self.spans[about].start, self.columns_of(0)
            products.sort(key=lambda parts: not (column in parts and set(parts) <= {column, *arms}))
        if len(products) > room:
            self.cut_short.append(variable.column.name)
        products = products[:room]
        order = max(map(len, products), default=1)
        parts = [[*parts, *[0] * (order - len(parts))] for parts in [*main.parts.tolist(), *products]]
        precision = max(PRECISION, len(products) / _PRODUCTS_PER_PRECISION)
        return Terms(np.array(parts), np.append(main.precision, np.full(len(products), precision)))

    @cached_property
    def by_relevance(self) -> list[int]:
        """The variables: the treatment and the outcomes, and then those most related to them."""
        others = (place for place, one in enumerate(self.variables) if one.role not in ("treatment", "outcome"))
        later = sorted(others, key=self._remoteness)
        return [place for place in range(len(self.variables)) if place not in later] + later

    def columns_of(self, place: int) -> range:
        return range(self.spans[place].start, self.spans[place].stop)

    def _all_products(self, highest: int) -> Iterator[tuple[int, ...]]:
        """Those that matter most to the effect come first. A measurement's powers count among them."""
        role = [variable.role for variable in self.variables]
        core = [place for place in range(len(role)) if role[place] in ("treatment", "outcome", "weight")]
        confounders = sorted((place for place in range(len(role)) if role[place] == "confounder"), key=self._remoteness)
        measurements = [
            place
            for place in confounders
            if not (self.variables[place].column.categorical_by_default or self.variables[place].column.has_at_most(3))
        ]
        across = [pair for pair in itertools.combinations(core, 2) if role[pair[0]] != role[pair[1]]]
        # Effect modification by a subgroup variable would be imputed away without these, whatever the highest order.
        modifiers = [place for place in confounders if self.variables[place].is_subgroup]
        kept = [*across, *itertools.product(modifiers, core)] if modifiers else []
        groups = itertools.chain(
            across,
            ((0, place) for place in range(len(role)) if role[0] == "treatment" and role[place] == "auxiliary"),
            ((place,) * 2 for place in measurements),
            itertools.product(confounders, core),
            ((place,) * 3 for place in measurements),
            (
                (last, *earlier)
                for order in range(2, highest + 1)
                for place, last in enumerate(confounders)
                for earlier in itertools.combinations(confounders[:place], order - 1)
            ),
        )
        for group in itertools.chain(kept, (group for group in groups if group not in kept) if highest > 1 else ()):
            yield from itertools.product(*map(self.columns_of, group))

    def _remoteness(self, place: int) -> float:
        """Less for a confounder that is more correlated with the treatment and the outcome."""
        ends = [
            span for span, one in zip(self.spans, self.variables, strict=True) if one.role in ("treatment", "outcome")
        ]
        own, core = self.observed[:, self.spans[place]], self.observed[:, ends[0].start : ends[-1].stop]
        squares = (own.T @ core) ** 2 / np.outer(np.sum(own**2, axis=0), np.sum(core**2, axis=0))
        return -round(float(squares.sum()), 9)


@kernel
def _assemble(columns: Floats, rows: Ints, parts: Ints, design: Floats) -> None:
    (terms, order), main_effect = parts.shape, np.empty(len(columns), np.int64)  # The term that is each column.
    for first in range(0, len(rows), _BLOCK):
        some = rows[first : first + _BLOCK]
        for term in range(terms):
            product, column = design[term, first : first + _BLOCK], parts[term, 0]
            if order == 1 or not parts[term, 1]:
                main_effect[column], factor = term, columns[column]
                for place in range(len(some)):
                    product[place] = factor[np.uint64(some[place])]
                continue
            factor = design[main_effect[column], first : first + _BLOCK]
            other = design[main_effect[parts[term, 1]], first : first + _BLOCK]
            for place in range(len(some)):
                product[place] = factor[place] * other[place]
            for part in range(2, order):
                factor = design[main_effect[parts[term, part]], first : first + _BLOCK]
                for place in range(len(some) if parts[term, part] else 0):
                    product[place] *= factor[place]
