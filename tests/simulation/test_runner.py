"""The same numbers however a study is run, stopped or resumed."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from cohorts import followed, gappy, simulate, simulated, until
from distributed import Client, LocalCluster

import paribus as pb
from paribus.cli.main import main
from paribus.simulation import runner

PLAN = """
data = "cohort.csv"
seed = 4
[question]
outcome = "event"
treatment = "a"
confounders = ["age", "sex", "site"]
[analysis.weighting]
estimator = "iptw"
[analysis.targeted]
outcome_model = "a + age"
treatment_model = "age"
[simulation]
replicates = 120
treatment_model = "age + sex"
outcome_model = "a + age"
"""


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    gappy(simulated(), "event").to_csv(folder / "cohort.csv", index=False)
    (folder / "plan.toml").write_text(PLAN)
    return folder / "plan.toml"


@pytest.fixture(scope="module")
def unbroken(plan):
    return pb.simulate(plan, workers=1)


def assert_identical(study, unbroken):
    pd.testing.assert_frame_equal(study.replicates, unbroken.replicates, check_exact=True)
    assert study.to_dict() == unbroken.to_dict()


def wait_for_chunks(folder, count):
    deadline = time.monotonic() + 240
    while len(list(folder.glob("chunks/*.json"))) < count and time.monotonic() < deadline:
        time.sleep(0.005)


def test_two_workers(monkeypatch, plan, unbroken):
    monkeypatch.setattr(runner, "SECONDS_WORTH_PROCESSES", 0)
    assert_identical(pb.simulate(plan, workers=2), unbroken)


def test_a_run_that_is_killed_and_resumed(plan, unbroken, tmp_path):
    command = [sys.executable, "-m", "paribus", "simulate", plan, "--out", tmp_path, "--workers", "1"]
    with subprocess.Popen([*command, "--replicates", "400"], stderr=subprocess.DEVNULL) as process:
        wait_for_chunks(tmp_path, 3)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert 0 < pb.open_study(tmp_path).performance["replicates"][0] < 120
    printed, resumed = json.loads(subprocess.check_output([*command, "--json"])), pb.open_study(tmp_path)
    assert printed == resumed.to_dict()
    assert_identical(resumed, unbroken)


def test_a_dask_cluster_that_loses_a_worker(plan, unbroken, tmp_path):
    keys = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **keys) as cluster, Client(cluster) as client:
        victim, chunks_by_then = min(client.run(os.getpid).values()), []

        def kill():
            wait_for_chunks(tmp_path, 4)
            os.kill(victim, signal.SIGKILL)
            chunks_by_then.append(len(list(tmp_path.glob("chunks/*.json"))))

        killer = threading.Thread(target=kill)
        killer.start()
        study = pb.simulate(plan, out=tmp_path, scheduler=cluster.scheduler_address, workers=2)
        killer.join()
    assert chunks_by_then[0] < len(list(tmp_path.glob("chunks/*.json")))
    assert_identical(study, unbroken)


def test_a_full_disk_loses_no_finished_chunk(monkeypatch, plan, unbroken, tmp_path):
    def sync(_):
        if len(list(tmp_path.glob("chunks/*.json"))) >= 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(pb.DataError, match=r"No space left on device.\nEvery chunk saved so far is kept"):
            pb.simulate(plan, out=tmp_path, workers=1)
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "chunks").iterdir()}
    assert len(kept) == 3
    assert_identical(pb.simulate(plan, out=tmp_path, workers=1), unbroken)
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())


@pytest.mark.parametrize("changed", ["the plan", "the data", "the version of paribus"])
def test_a_changed_study_is_not_resumed_but_still_opens(plan, tmp_path, capsys, changed):
    stored, data = pb.simulate(plan, replicates=3, out=tmp_path), pb.read(plan.with_name("cohort.csv"))
    data.loc[0, "age"] += changed == "the data"
    if "version" in changed:
        study = json.loads((tmp_path / "study.json").read_text())
        (tmp_path / "study.json").write_text(json.dumps(study | {"version": "0.0.1"}))
    with pytest.raises(pb.PlanError, match=f"cannot be resumed, since {changed} changed"):
        pb.simulate(data, pb.read_plan(plan), seed=5 if changed == "the plan" else None, out=tmp_path)
    assert main(["simulate", str(tmp_path)]) == 0
    assert capsys.readouterr().out == f"{stored}\n"


def test_a_folder_keeps_its_seed_takes_more_replicates_and_replaces_nothing_else(tmp_path):
    def study(replicates, folder):
        question = pb.Question(outcome="y", treatment="a", confounders=["age"])
        plasmode = pb.Plasmode(treatment_model="age", outcome_model="a + age")
        return pb.simulate(
            simulated(), question, pb.Analysis(estimator="iptw"), plasmode, replicates=replicates, out=folder
        )

    short, long = study(3, tmp_path / "study"), study(6, tmp_path / "study")
    pd.testing.assert_frame_equal(long.replicates.query("replicate < 3"), short.replicates)
    with pytest.raises(pb.PlanError, match="holds something other than a simulation"):
        study(3, tmp_path)
    min((tmp_path / "study" / "chunks").iterdir()).write_text("{")
    with pytest.raises(pb.DataError, match="Delete it and resume"):
        study(6, tmp_path / "study")


@pytest.mark.parametrize("outcome", ["y", until()], ids=["continuous", "censored"])
def test_any_replicate_can_be_made_and_analysed_again(outcome):
    analysis = pb.Analysis(outcome_model=["glm"], treatment_model=["glm"], imputation={"datasets": 2, "iterations": 1})
    data = gappy(followed(), "site", "age").assign(a=lambda data: data["a"].map({0: "placebo", 1: "drug"}))
    study = simulate(
        data, analysis, {"outcome": outcome, "treated": "drug"}, 3, treatment_model="age", outcome_model="a + age"
    )
    again = pb.estimate(study.data(2), study.question, analysis, seed=study.seed_of(2), workers=1).table
    np.testing.assert_allclose(study.replicates.query("replicate == 2")[["estimate", "se"]], again[["estimate", "se"]])


def trial(random):
    treated = np.arange(40) % 2
    return pd.DataFrame({"a": treated, "y": 0.5 * treated + random.normal(size=40)})


def welch(data):
    if data["y"][0] > 1.5:
        raise ValueError("it would not converge")
    arms = data.groupby("a")["y"]
    return arms.mean().diff()[1], None if data["y"][0] < -1.5 else np.hypot(*arms.sem())


def test_own_functions_and_their_failures():
    analyses = {"own": welch, "built in": pb.Analysis(estimator="unadjusted")}
    study = pb.simulate(
        trial, pb.Question(outcome="y", treatment="a"), analyses, truth=0.5, replicates=200, seed=1, workers=1
    )
    first = np.array([study.data(index)["y"][0] for index in range(200)])
    found = study.performance.query("contrast == 'difference'").set_index("analysis")
    assert found["failed"].tolist() == [np.sum(abs(first) > 1.5), 0]
    assert found["coverage"].tolist() == pytest.approx([0.95, 0.95], abs=0.04)
    assert study.failures.iloc[0].tolist() == [
        "generate",
        "own",
        "ValueError: it would not converge",
        np.sum(first > 1.5),
    ]
    own, ours = (
        group.set_index("replicate")["se"]
        for _, group in study.replicates.query("contrast == 'difference'").groupby(
            "analysis", sort=False, observed=True
        )
    )
    np.testing.assert_allclose(own.dropna(), ours[own.notna()])


def test_a_function_whose_results_changed_is_not_resumed(tmp_path):
    def study(amount, replicates):
        return pb.simulate(
            trial, None, lambda data: data["y"].mean() + amount, truth=0, replicates=replicates, out=tmp_path
        )

    study(0, 3)
    assert len(study(0, 5).replicates) == 5
    with pytest.raises(pb.PlanError, match="the results of its first replicate changed"):
        study(100, 8)


def test_an_own_estimator_on_a_plasmode_gets_its_truth():
    study = simulate(
        simulated(),
        {"own": lambda data: {"estimate": data["y"].mean()}},
        replicates=2,
        effect=3,
        treatment_model="1",
        outcome_model="a",
    )
    assert study.performance[["truth", "failed"]].iloc[0].tolist() == [pytest.approx(3), 2]


def test_an_analysis_that_the_data_always_defeat_is_counted_and_spares_the_others():
    analyses = {"fine": pb.Analysis(estimator="iptw"), "trimmed": pb.Analysis(estimator="iptw", trim=0.4999)}
    study = simulate(simulated(), analyses, replicates=4, treatment_model="age", outcome_model="a")
    assert study.performance.groupby("analysis")["failed"].max().to_dict() == {"fine": 0, "trimmed": 4}
    assert '"trimmed" failed in 4 of the replicates' in study.notes[-1]
    json.dumps(study.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs its truth"),
        ({"truth": {"diference": 1}}, "truth names"),
        ({"truth": 1, "analyses": lambda data: "high"}, "The function returned"),
        ({"truth": 1, "analyses": pb.Analysis()}, "There is no question"),
        ({"truth": 1, "plasmode": pb.Plasmode()}, "takes no plasmode"),
        ({"truth": 1, "replicates": 0}, "replicates cannot be 0"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(pb.PlanError, match=message):
        pb.simulate(trial, **{"analyses": welch} | keys)
