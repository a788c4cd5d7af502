"""What a command loads and compiles before it can answer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import paribus as pb

SMALL = ["--outcome", "death", "--treatment", "qsmk", "--confounders", "sex,age", "--estimator", "gformula"]
NHEFS = Path(pb.__file__).with_name("datasets") / "nhefs.csv"


def imported_by(*words):
    command = [sys.executable, "-X", "importtime", "-m", "paribus", *words]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_loads_no_heavy_library():
    loaded = imported_by("--help")
    assert "argparse" in loaded
    assert not loaded & {"numpy", "pandas", "numba", "pydantic"}


def test_a_small_analysis_loads_only_what_it_needs():
    loaded = imported_by("estimate", NHEFS, *SMALL)
    assert "numba" in loaded
    assert not loaded & {"scipy.stats", "scipy.optimize", "matplotlib", "jinja2", "pyreadstat", "sklearn"}


def test_a_second_run_of_the_default_compiles_nothing():
    command = [sys.executable, "-m", "paribus", "estimate", NHEFS, *SMALL[:-2]]
    _, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert second.stderr == ""


def test_an_install_works_where_no_folder_can_hold_compiled_kernels(tmp_path):
    """A file stands where each folder would be made, since permissions do not stop root."""
    package = shutil.copytree(NHEFS.parents[1], tmp_path / "paribus", ignore=shutil.ignore_patterns("__pycache__"))
    for marker in package.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(package / "__pycache__"))
    code = "import paribus as pb; print(pb.__file__, *pb.pseudo_observations([1, 2, 3], [1, 0, 1], 2).round(6))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | home, text=True)
    assert printed.startswith(str(package))
    assert [float(word) for word in printed.split()[-3:]] == [1, 0, 0]
    assert not list(tmp_path.rglob("*.nbi"))
    command = [sys.executable, "-m", "paribus", "compile"]
    refused = subprocess.run(command, cwd=tmp_path, env=os.environ | home, capture_output=True, text=True, check=False)
    assert refused.returncode == 2
    assert "NUMBA_CACHE_DIR" in refused.stderr


UNUSED_KERNELS = """
import importlib, pkgutil, paribus
from numba.extending import is_jitted
from paribus.cli.main import main

assert main(["compile", "--workers", "1"]) == 0
names = (one.name for one in pkgutil.walk_packages(paribus.__path__, "paribus.") if "__main__" not in one.name)
kernels = {one for name in names for one in vars(importlib.import_module(name)).values() if is_jitted(one)}
reached = [one for one in kernels if one.signatures]
for one in reached:
    called = map(one.py_func.__globals__.get, one.py_func.__code__.co_names)
    reached += [other for other in called if is_jitted(other) and other not in reached]
print(len(reached) > 50, *sorted(one.py_func.__name__ for one in kernels.difference(reached)))
"""


def test_the_compile_command_reaches_every_kernel():
    printed = subprocess.check_output([sys.executable, "-c", UNUSED_KERNELS], text=True)
    assert printed == "Everything is compiled.\nTrue\n"
