import numpy as np
import pytest
import statsmodels.formula.api as smf
from cohorts import assert_same, notes, row, run

import paribus as pb


def gformula(formula):
    return pb.Analysis(estimator="gformula", outcome_model=formula)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("a * (age + site)", None),
        ("(a + age + sex + site)**2", None),
        ("a + site:age", None),
        ("a + a:site + sex:site", None),
        ("a + sex / age", None),
        ("a * age * sex - a:age:sex", None),
        ("a + np.log(age) + I(age > 50) + I(a * age / 10)", None),
        ("a + C(age > 40):site", None),
        ("a\u00a0+ I(age\u00a0> 50)", "a + I(age > 50)"),
        ("a + I(age^2 + 1)", "a + I(age**2)"),
        ("a + I((age - 3 * sex)^2 / 2)", "a + I((age - 3 * sex)**2)"),
        ("a + I(age > 50 & sex == TRUE | age < 30)", "a + I(((age > 50) & (sex == 1)) | (age < 30))"),
        ("a + sqrt(AGE) + I(site == 'west')", "a + np.sqrt(age) + I(site == 'west')"),
        ("a * poly(age, 3)", "a * (age + I(age**2) + I(age**3))"),
        ("a + ns(age, df=3)", "a + cr(age, knots=np.quantile(age, [1 / 3, 2 / 3]), constraints='center')"),
    ],
)
def test_formulas_mean_what_they_do_in_statsmodels(cohort, ours, theirs):
    model = smf.ols(f"y ~ {theirs or ours}", cohort).fit()
    expected = model.predict(cohort.assign(a=1)).mean()
    assert row(run(cohort, gformula(ours)), "treated")["estimate"] == pytest.approx(expected)


def test_names_that_look_like_syntax(cohort):
    names = {"a": "I", "age": "blood pressure (mmHg)", "sex": "C", "site": "a.b"}
    formula = "I * C(C) + I(`blood pressure (mmHg)`**2) + log(`blood pressure (mmHg)`) + C(a.b)"
    result = run(cohort.rename(columns=names), gformula(formula), treatment="I", confounders=list(names.values())[1:])
    assert_same(result, run(cohort, gformula("a * sex + I(age**2) + log(age) + site")))


@pytest.mark.parametrize(
    "formula",
    [
        "a + I(open('{path}', 'w'))",
        "a + {{__import__('os').mkdir('{path}')}}",
        "a + I(age.to_csv('{path}'))",
        "a + np.save('{path}', age)",
        "a + C(age, contrasts=open('{path}', 'w'))",
        "a + I([open('{path}', 'w') for age in age])",
    ],
)
def test_a_formula_cannot_run_code(cohort, tmp_path, formula):
    with pytest.raises(pb.PlanError, match="outcome_model is not valid"):
        run(cohort, gformula(formula.format(path=tmp_path / "made")))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + age^2", r"Write I\(age\*\*2\)"),
        ("a + age**2", r"Write I\(age\*\*2\)"),
        ("a + log(age)**2", r"Write I\(log\(age\)\*\*2\)"),
        ("y ~ a + age", "right side alone"),
        ("", "right side alone"),
        ("a + y", 'uses "y", which this model may not'),
        ("a + agee", 'Did you mean "age"'),
        ("forest", r'give a list: \["forest"\]'),
        ("age + sex", "no term for the treatment"),
        ("a + age - 1", "no intercept"),
        ("a + + ", "cannot be read"),
        ("a + (age", "cannot be read"),
        ("a age", "cannot be read"),
        ("a + log(sex)", "infinite or undefined"),
        ("a + I(age ** 9 ** 9 ** 9)", "infinite or undefined"),
        ("a + log(site)", '"site", which is text'),
        ("a + I(site == 'east')", 'no level "east"'),
        ("a + s(age)", "not allowed in a formula"),
        ("a + poly(age, 10000)", "degree up to 20"),
        ("a + (a + age + sex + site)**20", "expands to over"),
        ("a + C(age):C(age + 1):C(age + 2)", "the limit is 2,000"),
    ],
)
def test_formulas_that_are_refused(cohort, formula, message):
    with pytest.raises(pb.ParibusError, match=message):
        run(cohort, gformula(formula))


def test_the_treatment_model_cannot_use_the_treatment(cohort):
    with pytest.raises(pb.PlanError, match='uses "a", which this model may not'):
        run(cohort, pb.Analysis(estimator="iptw", treatment_model="a + age"))


def test_aliased_terms_and_forgotten_confounders_are_noted(cohort):
    result = run(cohort, gformula("a + age + sex + I(age - 3 * sex) + site - site"))
    assert_same(result, run(cohort, gformula("a + age + sex")))
    assert "leaves out I(age - 3 * sex)" in notes(result)
    assert 'No model adjusts for "site"' in notes(result)


def test_a_relabelled_treatment_cannot_be_compared_with_a_value(cohort):
    with pytest.raises(pb.PlanError, match="1 for treated and 0 for control"):
        run(cohort.assign(a=cohort["a"] + 1), gformula("a + I(a == 1):age"), treated=2)


def test_separation_is_noted(cohort):
    cohort["event"] = np.where(cohort["site"] == "west", 0, cohort["event"])
    assert "with certainty (separation)" in notes(run(cohort, "gformula", outcome="event"))
