"""Sizes past which work is refused before anything is allocated."""

MOST_LEVELS = 1_000
MOST_CAUSES = 20  # Levels of an event column.
MOST_TIMES = 200  # Horizons, and points of a curve.
MOST_REPLICATES = 10_000_000
MOST_SIMULATED_ROWS = 10_000_000
MOST_TERMS = 2_000
MOST_CELLS = 500_000_000  # 4 GB of design matrix.


def design_too_large(rows: int, terms: int) -> str | None:
    if terms > MOST_TERMS:
        return f"it needs {terms:,} terms, and the limit is {MOST_TERMS:,}"
    if rows * terms > MOST_CELLS:
        return f"it needs {terms:,} terms for {rows:,} rows, and the limit is {MOST_CELLS:,} values"
    return None
