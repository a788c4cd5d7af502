"""A formula's right side as a list of terms. Parsing runs none of it."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from paribus.core.errors import PlanError
from paribus.core.wording import listing, printable, quote, suggestion
from paribus.data.column import Column
from paribus.data.names import folded
from paribus.spec.support import LEARNERS

_LONGEST = 50_000
_MOST_EXPANDED = 20_000  # Terms, counted generously before they are expanded.
_TOKEN = re.compile(
    r"""(?P<text>"[^"]*"|'[^']*')
      | `(?P<quoted>(?:[^`]|``)+)`
      | (?P<kept>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w) | %in% | [^\W\d][\w.]*(?=\s*(?:\(|=(?!=))))
      | (?P<sign>\^ | &+ | \|+)
      | (?P<name>\w[\w.]*)""",
    re.VERBOSE,
)
_SIGNS = {"^": "**", "&": " and ", "|": " or "}
_WORDS = {"and": "and", "or": "or", "True": "1", "TRUE": "1", "False": "0", "FALSE": "0"}
_PLAIN_SUM = re.compile(r"\s*(1|v\d+)(\s*\+\s*v\d+)*\s*")
_PLACEHOLDER = re.compile(r"\bv(\d+)\b")


@dataclass(frozen=True)
class Formula:
    """In its factors, which are expressions, column i is written as the placeholder `vi`."""

    terms: tuple[tuple[str, ...], ...]
    columns: tuple[str, ...]

    @property
    def used(self) -> set[str]:
        """The columns left in some term."""
        factors = " ".join(factor for term in self.terms for factor in term)
        return {self.columns[int(place)] for place in _PLACEHOLDER.findall(factors)}

    def with_main_effects(self, columns: Sequence[str]) -> "Formula":
        added = tuple((f"v{len(self.columns) + place}",) for place in range(len(columns)))
        return Formula((*self.terms, *added), (*self.columns, *columns))

    def spelled(self, factor: str) -> str:
        return printable(_PLACEHOLDER.sub(lambda match: self.columns[int(match[1])], factor))


def main_effects(columns: Sequence[str]) -> str:
    written = (name if name.isidentifier() else f"`{name.replace('`', '``')}`" for name in columns)
    return " + ".join(written) or "1"


def default_term(column: Column) -> str:
    """A confounder's main effect, as a formula that the user did not write has it."""
    name = main_effects([column.name])
    return f"C({name})" if column.inferred_categories else name


@functools.lru_cache(maxsize=64)  # Each replicate of a simulation asks again.
def parse_formula(text: str, allowed: tuple[str, ...]) -> Formula:
    """Names become placeholders first, so that no column's name can be mistaken for syntax or a function."""
    if len(text) > _LONGEST:
        raise PlanError(f"it has {len(text):,} characters, and the limit is {_LONGEST:,}.\nUse fewer terms.")
    if "~" in _TOKEN.sub("", text) or not text.strip():
        raise PlanError('it must be a right side alone.\nWrite "age + sex", not "y ~ age + sex"; "1" has no terms.')
    columns: list[str] = []

    def placeholder(match: re.Match[str]) -> str:
        if match["text"] or match["kept"]:
            return match[0]
        if match["sign"]:  # R's signs, as the Python ones that bind as tightly.
            return _SIGNS[match["sign"][0]]
        if match["name"] in _WORDS and match["name"] not in allowed:
            return _WORDS[match["name"]]
        name = _resolve(match["name"] or match["quoted"].replace("``", "`"), allowed)
        if name not in columns:
            columns.append(name)
        return f"v{columns.index(name)}"

    neutral = " ".join(_TOKEN.sub(placeholder, text).splitlines())
    if _PLAIN_SUM.fullmatch(neutral):  # The usual case does not need formulaic, which is slow to import.
        return Formula(tuple((f"v{place}",) for place in range(len(columns))), tuple(columns))
    return Formula(_expand(neutral, Formula((), tuple(columns))), tuple(columns))


def _resolve(name: str, allowed: Sequence[str]) -> str:
    alike = [column for column in allowed if folded(column) == folded(name)]
    if name in allowed or len(alike) == 1:
        return name if name in allowed else alike[0]
    hint = f' For a learner, give a list: ["{name}"].' if name in LEARNERS else suggestion(name, allowed)
    raise PlanError(
        f"it uses {quote(name)}, which this model may not.{hint}\n"
        f"It may use {listing(map(quote, allowed), most=30) or 'no column'}. Put backticks around a name with "
        "spaces or signs. Another column may join the confounders only if it was settled before treatment."
    )


def _expand(neutral: str, names: Formula) -> tuple[tuple[str, ...], ...]:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    try:
        if _size(parser.get_ast(neutral), names) > _MOST_EXPANDED:
            raise PlanError(f"it expands to over {_MOST_EXPANDED:,} terms.\nUse fewer or lower interactions.")
        terms = [tuple(factor.expr for factor in term.factors) for term in parser.get_terms(neutral).root]
    except (FormulaicError, SyntaxError, ValueError, RecursionError):
        raise PlanError(
            "it cannot be read.\nName each term, join terms with +, close every bracket and put arithmetic inside "
            'I(), as in "age + I(age**2) + sex:age".'
        ) from None
    if ("1",) not in terms:
        raise PlanError('it has no intercept, and every model here needs one.\nRemove the "0" or "- 1".')
    return tuple(sorted((term for term in terms if term != ("1",)), key=len))


def _size(node: object, names: Formula) -> float:
    """An upper limit on the number of terms under a node of formulaic's syntax tree."""
    operands = getattr(node, "args", None)
    if operands is None:
        return 1
    symbol = node.operator.symbol  # type: ignore[attr-defined]
    sizes = [_size(operand, names) for operand in operands]
    if symbol == "**":
        if sizes[0] == 1:
            base = names.spelled(str(operands[0]))
            raise PlanError(f"in a formula, a power of {base} means just {base}.\nWrite I({base}**{operands[1]}).")
        return math.pow(sizes[0], min(int(str(operands[1])), 20))
    return math.prod(sizes) + (symbol != ":") * sum(sizes) if symbol in ("*", ":", "/", "in") else sum(sizes)
