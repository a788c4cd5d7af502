"""A study as it may be passed on: in its folder, its report and its export."""

from collections import Counter
from dataclasses import replace
from typing import Any

from paribus.core.notes import Disclosure
from paribus.simulation.replicates import Chunk


def redacted_study(study: dict[str, Any], disclosure: Disclosure) -> dict[str, Any]:
    """All but its plan, which a folder must keep whole in order to resume."""
    people, withheld = study["people"], Counter[str]()
    correlations = []
    for row, level in zip(study["correlations"], people["correlations"], strict=True):
        if level is not None and not disclosure.may_name(level["people"]):
            withheld[level["column"]] += 1
            row = row | {"confounder": f"{level['column']}[withheld level {withheld[level['column']]}]"}
        correlations.append(row)
    rates = [  # The replicates' rates follow the cohort's, so they go with it.
        row if disclosure.may_count(count) else dict.fromkeys(row) | {"quantity": row["quantity"]}
        for row, count in zip(study["rates"], people["rates"], strict=True)
    ]
    notes = [note.redacted(disclosure) for note in study["notes"]]
    question = study["question"].redacted(disclosure)
    return study | {"question": question, "notes": notes, "correlations": correlations, "rates": rates}


def redacted_chunk(chunk: Chunk, disclosure: Disclosure) -> Chunk:
    return replace(chunk, failures=[one._replace(cause=one.cause.redacted(disclosure)) for one in chunk.failures])
