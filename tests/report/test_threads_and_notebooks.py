"""paribus as a guest in somebody's process."""

import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import scipy.linalg  # noqa: F401  Its BLAS is among those that are limited.
from cohorts import run
from threadpoolctl import threadpool_info

import paribus as pb
from paribus.core.blas import one_blas_thread
from paribus.report import progress


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_analyses_and_reports_in_several_threads_are_as_in_one(cohort, tmp_path):
    def report(place):
        return run(cohort, "iptw").report(tmp_path / f"{place}.html").read_bytes()

    with matplotlib.rc_context({"font.size": 31}):
        alone, before = report("alone"), (dict(matplotlib.rcParams.copy()), blas_threads())
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(report, range(4))) == {alone}
        assert (dict(matplotlib.rcParams.copy()), blas_threads()) == before


def test_blas_stays_on_one_thread_until_the_last_analysis_ends():
    before, second_began, first_ended = blas_threads(), threading.Event(), threading.Event()

    def second():
        with one_blas_thread():
            second_began.set()
            first_ended.wait()
            return blas_threads()

    with ThreadPoolExecutor() as pool:
        with one_blas_thread():
            during = pool.submit(second)
            second_began.wait()
        first_ended.set()
        assert set(during.result()) == {1}
        assert blas_threads() == before


def test_a_notebook_without_ipywidgets_gets_one_line_or_nothing(cohort, monkeypatch, capsys, recwarn):
    outputs = []

    def display(content, **_):
        outputs.append(line := [content["text/plain"]])
        return types.SimpleNamespace(update=lambda content, **_: line.append(content["text/plain"]))

    def estimate(seconds_between_updates):
        monkeypatch.setattr(progress, "_SECONDS_BETWEEN_UPDATES", seconds_between_updates)
        question = pb.Question(outcome="y", treatment="a", confounders=["age"])
        pb.estimate(cohort, question, pb.Analysis(estimator="iptw", treatment_model=["mean", "glm"]), workers=1)

    shell = types.SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    estimate(float("inf"))
    assert outputs == []
    estimate(0)
    (line,) = outputs
    assert line[-2] == "Learning the treatment model: 100%"
    assert line[-1].startswith("Ran for")
    assert not recwarn
    assert capsys.readouterr().out == ""
