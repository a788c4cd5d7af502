"""The matrices that models are fitted on. Each has a layer for each setting of the treatment, or just one."""

import ast
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats
from paribus.core.errors import DataError, PlanError
from paribus.core.limits import design_too_large
from paribus.core.memory import refuse_if_short_of_memory
from paribus.core.notes import Note, Private, Value, listed
from paribus.core.wording import printable, quote
from paribus.models.baselines import with_baselines, without_strata
from paribus.models.basis import orthonormalise
from paribus.models.expressions import evaluate
from paribus.models.formula import ParsedFormula, parse_formula

# Peak memory as measured, in multiples of a model's matrix. Learners take a large cohort in parts, and so need fewer.
COPIES_FOR_A_FIT, _COPIES_FOR_LEARNERS, _COPIES_IN_PARTS = 3, 10, 5
_FEW_LEVELS = 12
_ROWS_OF_A_PART, _VALUES_OF_A_PART = 25_000, 10_000_000


@dataclass(frozen=True)
class _Factor:
    """A numeric matrix, or a categorical column that is expanded only once the size is known to be fine."""

    name: str
    value: Column | Floats
    levels: Floats = field(default_factory=lambda: np.empty(0))  # The levels that get a column.

    @property
    def width(self) -> int:
        return self.value.shape[1] if isinstance(self.value, np.ndarray) else len(self.levels)

    def expand(self, rows: int) -> tuple[Floats, list[Value]]:
        """Shape (width, layers, rows), with one layer if all would be alike; and each column's name."""
        if isinstance(self.value, np.ndarray):
            return self.value.T.reshape(self.width, -1, rows), [self.name] * self.width
        block = self.value.values.reshape(-1, rows) == self.levels[:, None, None]
        people = (int(np.count_nonzero(own)) // len(own) for own in block)
        return block, [
            Private(f"{self.name}[{quote(self.value.label(level))[1:-1]}]", f"{self.name}[a rare level]", count)
            for level, count in zip(self.levels, people, strict=True)
        ]


def refuse_if_too_large(key: str, rows: int, terms: int, copies: int) -> None:
    if reason := design_too_large(rows, terms):
        raise DataError(f"{key} is too large: {reason}.\nGroup the confounders' levels, or drop interactions.")
    refuse_if_short_of_memory(key, copies * rows * terms)


def learner_features(cohort: Cohort, key: str, with_treatment: bool, copies: int | None = None) -> Floats:
    """The arms, by size, and then the confounders."""
    rows, layers = len(cohort.rows), cohort.treatment.arms if with_treatment else 1
    blocks = cohort.remember("feature blocks", lambda: list(_feature_blocks(cohort)))
    width = sum(1 if kept is None else len(kept) for _, kept in blocks)
    in_parts = rows > _ROWS_OF_A_PART and rows * width > _VALUES_OF_A_PART
    copies = copies or (_COPIES_IN_PARTS if in_parts else _COPIES_FOR_LEARNERS)
    refuse_if_too_large(key, layers * rows, width + layers - 1, copies)
    features, start = np.empty((layers, rows, width + layers - 1)), layers - 1
    if with_treatment:
        features[:, :, :start] = np.arange(layers)[:, None, None] == cohort.by_size[1:]
    for column, kept in blocks:
        block = column.values[:, None] if kept is None else column.values[:, None] == kept
        features[:, :, start : start + block.shape[1]] = block
        start += block.shape[1]
    return features


def feature_layout(cohort: Cohort) -> Hashable:
    """It is the same for two cohorts if their features mean the same."""
    blocks = cohort.remember("feature blocks", lambda: list(_feature_blocks(cohort)))
    return cohort.by_size.tobytes(), *((column.name, kept is None or kept.tobytes()) for column, kept in blocks)


def _feature_blocks(cohort: Cohort) -> Iterator[tuple[Column, Floats | None]]:
    """Each column with the levels that get an indicator, or None if it is taken as it is.

    The commonest level gets none, since learners shrink the others towards it. Many whole numbers that only seem to be
    categories may be an amount with jumps, so they enter in both ways.
    """
    for column in cohort.adjusted_for:
        if not column.categorical_by_default or (column.inferred_categories and not column.has_at_most(_FEW_LEVELS)):
            yield column, None
        if column.categorical_by_default:
            merged = column.with_lone_levels_merged() if column.inferred_categories else column
            yield merged, np.delete(merged.counts[0], merged.counts[1].argmax())


def model_design(
    text: str,
    cohort: Cohort,
    key: str,
    with_treatment: bool,
    fitted: Bools,
    notes: list[Note],
    has_baselines: bool = False,
) -> tuple[Floats, set[str]]:
    """A formula's design and the columns that it uses. All but the marginal one gain any missing indicators."""
    names = [cohort.question.treatment] * with_treatment + [column.name for column in cohort.confounders]
    marks = [column.name for column in cohort.adjusted_for if column.name in cohort.indicators and key != "msm_model"]
    try:
        formula = parse_formula(text, tuple(names)).with_main_effects(marks)
        terms, strata = without_strata(formula)
        if strata.terms and not has_baselines:
            raise PlanError("strata() is only for the outcome_model of cox.\nUse the column as it is, or inside C().")
        design = formula_design(terms, cohort, key, with_treatment, fitted, notes)
        if strata.terms:
            factors = (term[0].value for term in _terms(strata, cohort, len(design)))
            levels = [factor.values for factor in factors if isinstance(factor, Column)]
            design = with_baselines(design, levels, cohort.treatment.arm)
        return design, formula.used
    except PlanError as error:
        raise PlanError(f"The formula for {key} is not valid: {error}") from None


def term_values(formula: ParsedFormula, cohort: Cohort, layers: int) -> Floats:
    """A formula of one term, as it is written, by layer and row."""
    terms = _terms(formula, cohort, layers)
    if len(terms) != 1 or not all(isinstance(factor.value, np.ndarray) and factor.width == 1 for factor in terms[0]):
        raise PlanError('it is not one column of numbers.\nWrite terms such as "age", "a:age" or "site[west]".')
    rows = len(cohort.rows)
    return math.prod((factor.expand(rows)[0][0] for factor in terms[0]), start=np.ones((layers, rows)))


def formula_design(
    formula: ParsedFormula, cohort: Cohort, key: str, with_treatment: bool, fitted: Bools, notes: list[Note]
) -> Floats:
    """An orthonormal basis of the formula's terms over the `fitted` rows, so that units and shifts cannot matter."""
    rows, layers = len(cohort.rows), cohort.treatment.arms if with_treatment else 1
    terms = _terms(formula, cohort, layers)
    width = 1 + sum(math.prod(factor.width for factor in term) for term in terms)
    refuse_if_too_large(key, layers * rows, width - 1, COPIES_FOR_A_FIT)
    columns = np.empty((width, layers, rows))  # By term, so that sums run along memory.
    names: list[Value] = ["the intercept"]
    columns[0] = 1
    while terms:
        term = terms.pop(0)  # Its values are freed as the design fills.
        block, labels = term[0].expand(rows)
        for factor in term[1:]:
            other, other_labels = factor.expand(rows)
            products = block[:, None] * other
            block = products.reshape(len(block) * len(other), *products.shape[2:])
            labels = [Note("product", "{a}:{b}", a=one, b=other) for one in labels for other in other_labels]
        columns[len(names) : len(names) + len(labels)] = block
        names += labels
    seen = (np.arange(rows) + (rows * cohort.treatment.arm if with_treatment else 0))[fitted]
    kept = np.flatnonzero(orthonormalise(columns.reshape(width, -1), seen))
    if len(kept) >= (size := len(seen)):
        raise DataError(
            f"{key} has {len(names):,} terms for {size:,} rows.\n"
            "Group rare levels or drop interactions, or use tmle with its learners, which shrink."
        )
    if aliased := [name for place, name in enumerate(names) if place not in kept]:
        notes.append(
            Note(
                "aliased",
                "{model} leaves out {terms}, which its other terms determine in these rows.",
                model=key,
                terms=listed(dict.fromkeys(aliased)),
            )
        )
    return (columns[: len(kept)].copy() if aliased else columns).transpose(1, 2, 0)


def _terms(formula: ParsedFormula, cohort: Cohort, layers: int) -> list[list[_Factor]]:
    rows = len(cohort.rows)
    available = {column.name: column for column in cohort.confounders}
    treatment, labels = cohort.treatment.name, cohort.treatment.labels
    # Of two arms, treated is 1 and control 0 whatever their labels. More arms are categories.
    settings = Column(treatment, np.repeat(np.arange(layers, dtype=np.float64), rows))
    available[treatment] = settings if len(labels) == 2 else replace(settings, labels=labels, categorical=True)
    named = {f"v{place}": available[name] for place, name in enumerate(formula.columns)}
    present = {frozenset(), *map(frozenset, formula.terms)}

    def factor(expression: str, term: tuple[str, ...]) -> _Factor:
        if expression in named and not named[expression].categorical:
            return _Factor(printable(named[expression].name), named[expression].values[:, None])
        try:
            syntax = ast.parse(expression, mode="eval").body
            used = {node.id for node in ast.walk(syntax) if isinstance(node, ast.Name)} & named.keys()
            columns = {key: replace(named[key], values=np.resize(named[key].values, layers * rows)) for key in used}
            if len(labels) == 2 and labels != ("0", "1"):
                _refuse_comparison(syntax, columns, treatment)
            value = evaluate(syntax, columns, rows)
        except (SyntaxError, RecursionError):
            raise PlanError(f"{formula.spelled(expression)} cannot be read.\nCheck its brackets and signs.") from None
        except PlanError as error:
            raise PlanError(f"in {formula.spelled(expression)}, {error}") from None
        if isinstance(value, np.ndarray):
            return _Factor(formula.spelled(expression), value)
        if value.inferred_categories:  # Its lone levels were left for formulas that take it as a number.
            merged = value.take(np.arange(rows)).with_lone_levels_merged()
            value = replace(merged, values=np.tile(merged.values, layers))
        # The first level needs no column when the term without this factor is in the model.
        skipped = frozenset(term) - {expression} in present
        return _Factor(formula.spelled(expression), value, np.unique(value.values)[int(skipped) :])

    return [[factor(expression, term) for expression in term] for term in formula.terms]


def _refuse_comparison(syntax: ast.expr, columns: dict[str, Column], treatment: str) -> None:
    def compares(node: ast.AST) -> bool:
        return isinstance(node, ast.Compare) or (
            isinstance(node, ast.Call) and ast.unparse(node.func) in ("isin", "cut")
        )

    for comparison in filter(compares, ast.walk(syntax)):
        for name in (node.id for node in ast.walk(comparison) if isinstance(node, ast.Name)):
            if name in columns and columns[name].name == treatment:
                raise PlanError(
                    "the treatment is compared with a value, but in a formula it is 1 for treated and 0 for control "
                    "whatever its labels.\nUse it as it is, or subtract it from 1 inside I()."
                )
