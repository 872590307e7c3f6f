PYTHON ?= python3
# For `make images`.
ENGINE ?= $(firstword $(foreach engine,docker podman buildah,$(shell command -v $(engine))))
REGISTRY ?= localhost
TAG ?= dev
IMAGES ?= operator cpu gpu

BIN := .venv/bin
UV := .tools/uv/bin/uv
HARNESS := $(BIN)/python -m tests.harness

# Keeps S3 clients from asking a cloud's metadata service for credentials.
export AWS_EC2_METADATA_DISABLED := true

.PHONY: help demo check test gpu-check bench bench-cluster cluster-up cluster-down images pins generate java
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile

demo: .venv/.installed java ## Train both recipes on sample data
	$(BIN)/xgbjob run examples/fare.yaml --output models/fare
	$(BIN)/xgbjob run examples/rental.yaml --output models/rental

check: .venv/.installed-dev ## Lint, check types and imports, and run the unit tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --package tests.harness
	$(BIN)/lint-imports
	$(BIN)/python scripts/check_pins.py
	$(BIN)/pytest -m "not spark and not services and not cluster and not gpu"

test: check java ## Check, then run the Spark, cluster and GPU tests
	$(HARNESS) prepare
	$(BIN)/pytest -m "spark or services or cluster or gpu"

gpu-check: .venv/.installed-dev java ## Run every GPU test and timing, and print one table
	$(BIN)/python -m benchmarks.gpu_check $(GPU_CHECK_FLAGS)

bench: .venv/.installed-dev java ## Time xgbjob beside stock xgboost.spark and plain XGBoost, then each feature
	$(BIN)/python -m benchmarks.training $(BENCH_FLAGS)
	$(BIN)/python -m benchmarks.large $(BENCH_FLAGS)
	$(BIN)/python -m benchmarks.shapes $(BENCH_FLAGS)
	$(BIN)/python -m benchmarks.contention $(BENCH_FLAGS)
	$(BIN)/python -m benchmarks.features

bench-cluster: .venv/.installed-dev ## Time kubectl apply, and the operator under load
	$(BIN)/python -m benchmarks.cluster $(BENCH_FLAGS)
	$(BIN)/python -m benchmarks.operator_load

cluster-up: .venv/.installed ## Start the test cluster, or bring its images and chart up to date
	$(HARNESS) up

cluster-down: .venv/.installed ## Stop the test cluster
	$(HARNESS) down

images: ## Build the images with docker, podman or buildah
	$(if $(ENGINE),,$(error Building images needs docker, podman or buildah))
	for image in $(IMAGES); do \
	  $(ENGINE) build $(BUILD_FLAGS) --target $$image --tag $(REGISTRY)/xgbjob-$$image:$(TAG) . || exit; \
	done

pins: $(UV) ## Resolve images/*.txt again from pyproject.toml
	$(PYTHON) scripts/pin_images.py $(UV)

generate: .venv/.installed-dev ## Write the generated files, such as the CRD and the dashboards
	$(BIN)/python -m xgbjob_api.generate
	$(BIN)/python scripts/build_dashboards.py

java: .venv/.installed
	@scripts/ensure-java

# Some systems ship Python without pip, and others without venv's copy of it.
$(UV):
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m pip install --quiet --target .tools/uv uv \
	  || { $(PYTHON) -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv; }

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --python $(PYTHON) .venv

# Unlike pip, uv compiles nothing unasked. Where Python may not keep bytecode, each start would take twice as long.
.venv/.installed: pyproject.toml | $(BIN)/python $(UV)
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	$(BIN)/python -m compileall -q api jobs operator
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --group dev
	@touch $@
