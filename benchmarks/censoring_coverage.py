"""Bias and coverage for a time to an event, under several kinds of censoring, by simulation."""

import numpy as np
import pandas as pd
import study

import paribus as pb
from paribus.core.arrays import Floats
from paribus.core.links import expit

HORIZON, CURVE = 3, 6
CELLS = [("dependent", 500), ("dependent", 2_000), ("random", 500), ("crossing", 500), ("curved", 500)]
ANALYSES = {
    "default": pb.Analysis(),
    "independent": pb.Analysis(censoring="independent"),
    **{name: pb.Analysis(estimator=name) for name in ("aipw", "gformula", "iptw", "cox")},
    "gformula bootstrap": pb.Analysis(estimator="gformula", interval="bootstrap", resamples=200),
}


def follow(name: str, rows: int, random: np.random.Generator) -> tuple[pd.DataFrame, Floats, Floats, Floats]:
    """The confounders and the treatment, then the times of the event under each arm, of its rival and of censoring."""
    w1, w2, w3 = random.normal(size=rows), random.integers(2, size=rows), random.uniform(-1, 1, rows)
    treated = random.random(rows) < expit(-0.3 + 0.5 * w1 + 0.4 * w2)
    event, rival, censoring = random.exponential(size=(3, rows))
    event /= 0.15 * np.exp(0.8 * w1 + 0.5 * w2 + 0.3 * w3)
    events, rival = np.array([event, event * np.exp(0.4)]), rival * np.inf
    censoring /= 0.2 if name == "random" else 0.1 * np.exp(0.9 * treated + 0.7 * w1)
    if name == "curved":  # Drop-out is high at both ends of w1, which main effects cannot show.
        censoring = random.exponential(size=rows) / (0.06 * np.exp(0.9 * treated + 0.4 * w1 + 0.6 * np.abs(w1)))
    if name == "crossing":  # Treatment harms early and helps late, there is a competing event, and times are in months.
        events[1], rival = event**2 / 1.5, random.exponential(size=rows) / (0.08 * np.exp(0.5 * w1))
        events, rival, censoring = (np.ceil(times * 12) / 12 for times in (events, rival, censoring))
    return pd.DataFrame({"a": treated * 1, "w1": w1, "w2": w2, "w3": w3}), events, rival, censoring


def truths(name: str) -> dict[tuple[str, float], float]:
    _, events, rival, _ = follow(name, 4_000_000, np.random.default_rng(0))
    events = np.where(events <= rival, events, np.inf)
    risks = {("risk", time): events <= time for time in np.arange(1, CURVE + 1) * HORIZON / CURVE}
    lost = np.maximum(HORIZON - events, 0)
    outcomes = risks | {("time_lost", HORIZON): lost, ("rmst", HORIZON): HORIZON - lost}
    return {key: float(np.diff(values.mean(axis=1))[0]) for key, values in outcomes.items()}


def replicate(name: str, rows: int, index: int) -> pd.DataFrame:
    cohort, events, rival, censoring = follow(name, rows, np.random.default_rng([2027, rows, index]))
    times = np.array([np.where(cohort["a"], events[1], events[0]), rival, np.minimum(censoring, 2 * HORIZON)])
    cohort["time"], cohort["status"] = times.min(axis=0), (times.argmin(axis=0) + 1) % 3

    def estimate(analyses: dict[str, pb.Analysis], curve: int | None = None) -> pb.Result:
        outcome = pb.TimeToEvent(time="time", event="status", horizon=HORIZON, cause=1, censored=0, curve=curve)
        question = pb.Question(outcome=outcome, treatment="a", confounders=["w1", "w2", "w3"])
        return pb.estimate(cohort, question, analyses, seed=index, workers=1, progress=False)

    band = estimate({"band": ANALYSES["iptw"]}, CURVE).curves.assign(replicate=index)
    return pd.concat([estimate(ANALYSES).table, band]).query("contrast == 'difference'")


def main() -> None:
    settings, others = study.parser_for(__doc__, 1_000).parse_args(), list(ANALYSES)[1:]
    header = ["Scenario", "Rows", "Measure", "default", "its SE / SD", *others, "SD / independent's", "band"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for name, rows in CELLS:
        estimates, truth = study.run_cell(settings, replicate, name, rows), truths(name)
        band = estimates.query("analysis == 'band'")
        curve = band["time"].map(lambda time, truth=truth: truth["risk", time])
        covered = curve.between(band["band_lower"], band["band_upper"]).groupby(band["replicate"]).all().mean()
        for measure, own in estimates.groupby("measure", sort=False):
            found = study.performance(own, truth[measure, HORIZON])
            default, *rest = (f"{row['coverage']:.1f} ({row['bias / SD']:.2f})" for _, row in found.iterrows())
            cells = [name, f"{rows:,}", measure, default, f"{found.loc['default', 'SE / SD']:.2f}", *rest]
            cells.append(f"{found.loc['default', 'SD'] / found.loc['independent', 'SD']:.2f}")
            print(f"| {' | '.join(cells)} | {f'{100 * covered:.1f}' if measure == 'risk' else ''} |", flush=True)


if __name__ == "__main__":
    main()
