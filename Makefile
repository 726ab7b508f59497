PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench fuzz

demo: $(VENV)/.product
	@$(BIN)/nntrace stats sample_traces/onnxruntime_before.json.gz --top 5

test: lint
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# SUITES may be any of: formats shapes sizes huge commands start, or paths of traces
bench: $(VENV)/.dev
	$(BIN)/python benchmarks/speed.py $(SUITES)

# Each target runs for FUZZ_SECONDS; `make -j2 fuzz` runs two at a time.
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= systrace chrome_json perfetto armnn_json armnn_report armnn_stream wrappers settings \
	etdump litert openvino tensorrt qnn
fuzz: $(FUZZ_TARGETS:%=fuzz-%)
	@! ls fuzz/work/findings | grep .

fuzz-%: $(VENV)/.atheris
	NNTRACE_JOBS=1 $(BIN)/python fuzz/run.py $* $(FUZZ_SECONDS)

$(VENV)/.atheris: $(VENV)/.dev
	$(BIN)/pip install --quiet --disable-pip-version-check atheris
	@touch $@

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.product
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
