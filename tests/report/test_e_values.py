import numpy as np
import pytest
from cohorts import followed, row, run, simulated, until

import paribus as pb
from paribus.inference import e_values

SAME, ODDS, HAZARD = float, e_values.from_common_odds_ratio, e_values.from_common_hazard_ratio
DIFFERENCE = e_values.from_standardised_difference


def both(convert, *numbers):
    ratio, lower, upper = map(convert, numbers)
    return e_values.e_value(ratio), e_values.e_value(e_values.nearer_limit(ratio, lower, upper))


def test_the_examples_of_vanderweele_and_ding():
    """Breastfeeding against respiratory death, and against leukaemia. The paper prints one decimal."""
    assert both(SAME, 3.9, 1.8, 8.7) == pytest.approx((7.2, 3.0), abs=0.07)
    assert both(SAME, 0.80, 0.71, 0.91) == pytest.approx((1.8, 1.4), abs=0.05)


@pytest.mark.parametrize(
    ("convert", "numbers", "expected"),
    [
        (SAME, (10.73, 8.02, 14.36), (20.948, 15.523)),
        (ODDS, (0.86, 0.75, 0.99), (1.369, 1.076)),
        (HAZARD, (0.56, 0.46, 0.69), (2.350, 1.908)),
        (DIFFERENCE, (0.5, 0.5 - 1.78 / 0.91 * 0.25, 1), (2.529, 1.111)),
    ],
)
def test_the_examples_in_the_manual_of_the_authors_r_package(convert, numbers, expected):
    """The first result is printed in EValue's vignette, and the rest follow from the paper's table of conversions."""
    assert both(convert, *numbers) == pytest.approx(expected, abs=1e-3)


def test_an_interval_that_takes_in_no_effect_needs_no_confounder():
    assert both(SAME, 1.3, 0.9, 1.9)[1] == both(SAME, 0.7, 0, 1.1)[1] == 1


def test_a_confounder_as_strong_as_the_e_value_explains_the_ratio_away():
    strength = e_values.e_value(2.5)
    # All the treated have it, and 1 / strength of the controls. It multiplies the risk, and treatment does nothing.
    assert strength / (1 / strength * strength + 1 - 1 / strength) == pytest.approx(2.5)


def test_a_mean_difference_is_standardised_within_arms(cohort):
    result = run(cohort, "iptw")
    spread = np.sqrt((cohort["y"] - cohort.groupby("a")["y"].transform("mean")).pow(2).sum() / 298)
    numbers = row(result)[["estimate", "lower", "upper"]] / spread
    found = result.e_values.iloc[0][["e_value", "e_value_limit"]]
    assert tuple(found) == pytest.approx(both(DIFFERENCE, *numbers))
    for other in (run(cohort.assign(y=10 * cohort["y"] + 100), "iptw"), run(cohort, "iptw", treated=0)):
        assert tuple(other.e_values.iloc[0][found.index]) == pytest.approx(tuple(found))


@pytest.mark.parametrize(("kept", "convert"), [(1, ODDS), (0.15, SAME)])
def test_a_conditional_odds_ratio_is_converted_only_if_the_outcome_is_common(kept, convert):
    data = simulated(1000)
    result = run(data.assign(event=data["event"] * (data.index < 1000 * kept)), "msm", outcome="event")
    table = result.e_values.set_index("contrast")["risk_ratio"]
    expected = {"ratio": row(result, "ratio")["estimate"]}
    expected["conditional_odds_ratio"] = convert(row(result, "conditional_odds_ratio")["estimate"])
    assert table.to_dict() == pytest.approx(expected)


def test_a_hazard_ratio_is_rare_only_if_the_event_is_so_over_all_follow_up():
    data = followed(600)
    early = run(data, "cox", outcome=until(0.3))
    assert early.table.query("measure == 'risk' and contrast in ('treated', 'control')")["estimate"].max() < 0.15
    assert early.e_values["risk_ratio"].iloc[-1] == pytest.approx(HAZARD(early.table["estimate"].iloc[-1]))
    cut = data.assign(status=data["status"] * (data["time"] < 0.4), time=data["time"].clip(upper=0.4))
    short = run(cut, "cox", outcome=until(0.3))
    assert short.e_values["risk_ratio"].iloc[-1] == short.table["estimate"].iloc[-1]
    assert list(short.e_values["contrast"]) == ["ratio", "hazard_ratio"]


def test_what_is_undefined_has_no_e_value(cohort):
    assert run(cohort.assign(event=cohort["event"] * cohort["a"]), "unadjusted", outcome="event").e_values.empty
    learned = run(cohort, pb.Analysis(estimator="iptw", treatment_model=["glm"])).e_values
    assert learned[["e_value", "e_value_limit"]].isna().to_numpy().tolist() == [[False, True]]
