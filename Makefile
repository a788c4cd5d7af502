PYTHON ?= python3
BIN := .venv/bin
R_FOLDER := .r
R_PACKAGES := r-base r-tmle r-superlearner r-earth r-ranger r-arm r-rpart r-gam r-glmnet r-mgcv r-jsonlite \
	r-prodlim r-boot r-mice r-sandwich r-mets r-matchit r-survey r-riskregression r-data.table
RSCRIPT ?= $(R_FOLDER)/bin/Rscript

.PHONY: demo test lint bench coverage-study question-study design-study sharing-study acic rehearsal-study censoring-study imputation-study

demo: .venv/.installed
	$(BIN)/paribus demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-dev $(RSCRIPT) .peers/.installed
	$(BIN)/python benchmarks/speed.py --rscript $(RSCRIPT) --python .peers/bin/python $(if $(RHC),--rhc $(RHC))

coverage-study: .venv/.installed
	$(BIN)/python benchmarks/interval_coverage.py

question-study: .venv/.installed
	$(BIN)/python benchmarks/question_coverage.py

design-study: .venv/.installed
	$(BIN)/python benchmarks/design_coverage.py

sharing-study: .venv/.installed
	$(BIN)/python benchmarks/shared_fits.py

acic: .venv/.installed
	$(BIN)/python benchmarks/acic.py $(ACIC)

rehearsal-study: .venv/.installed
	$(BIN)/python benchmarks/model_bootstrap_coverage.py
	$(BIN)/python benchmarks/acic_rehearsal.py $(ACIC)

censoring-study: .venv/.installed
	$(BIN)/python benchmarks/censoring_coverage.py

imputation-study: .venv/.installed $(RSCRIPT)
	$(BIN)/python benchmarks/imputation_bias.py --rscript $(RSCRIPT)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "paribus needs Python 3.11 or later: run make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.installed

.peers/.installed: Makefile
	$(PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet cleverly==0.1.7 DoubleML==0.11.4 lightgbm==4.7.0
	@touch $@

$(R_FOLDER)/bin/Rscript:
	micromamba create --yes --prefix $(CURDIR)/$(R_FOLDER) --channel conda-forge $(R_PACKAGES)
	@touch $@
