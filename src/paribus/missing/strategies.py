"""Which rows an analysis uses when some have gaps."""

import numpy as np

from paribus.core.arrays import Bools
from paribus.core.errors import DataError
from paribus.core.wording import counted, listing, quote
from paribus.data.cohort import Cohort


def usable_rows(cohort: Cohort, strategy: str, notes: list[str]) -> Bools:
    """`weight_outcome` keeps rows that lack only the outcome. `auto` does too, and never drops a row."""
    question = cohort.question
    gaps = {question.treatment: np.isnan(cohort.treated)} | {column.name: column.gaps for column in cohort.confounders}
    no_outcome = np.isnan(cohort.outcome)
    if strategy == "complete_case":
        gaps[question.outcome_name] = no_outcome
    incomplete: Bools = np.any(list(gaps.values()), axis=0)
    if incomplete.any():
        how_many = f"{incomplete.sum():,} of {counted(len(incomplete), 'row')}"
        where = listing(f"{quote(name)} ({rows.sum():,})" for name, rows in gaps.items() if rows.any())
        if strategy == "auto":
            raise DataError(
                f"There are gaps (empty, or written like NA) in {where}. Leaving out those {how_many} can bias the "
                "effect, so it is done only on request.\n"
                'Set missing = "weight_outcome" (--missing weight_outcome) to leave them out and weight '
                'for missing outcomes, or "complete_case" to leave out every row with a gap.'
            )
        notes.append(
            f"Left out {how_many} for gaps in {where}. The effect is that in the rows that remain, and it is biased "
            "if having a gap depends on the outcome itself."
        )
    if unobserved := int(np.sum(no_outcome & ~incomplete)):
        outcome = listing(map(quote, question.outcome_columns), "or")
        notes.append(
            f"{outcome} is missing in {counted(unobserved, 'row')}. They stay in the population, "
            "assuming that outcomes are missing at random given treatment and confounders."
        )
    return ~incomplete
