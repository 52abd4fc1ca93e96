# Each target installs what it needs in a virtual environment, which PYTHON creates in VENV.
# test-py39 has its own, which PYTHON39 creates in VENV39. ARGS goes to pytest or to the benchmark.
PYTHON ?= python3
PYTHON39 ?= python3.9
VENV ?= .venv
VENV39 ?= .venv-py39
BIN = $(VENV)/bin
PIP_INSTALL = -m pip install -q --disable-pip-version-check
PARALLEL_PYTEST = -m pytest -q -n auto --maxprocesses 4 --dist worksteal
# The tests start thousands of processes, and the job archive ships existing bytecode to tasks.
# Without this, each process compiles the source again if PYTHONDONTWRITEBYTECODE is set.
COMPILE = -m compileall -q jobs tests/helpers
TASK_CODE_TESTS = $(addprefix jobs/streamjobs/,io mapreduce formats seismic similarity) tests/unit tests/jobs

.PHONY: demo test test-py39 test-hadoop test-clusters lint bench
.PHONY: venv-py39 cluster-up cluster-down clean

demo: $(VENV)/has-base
	$(BIN)/python jobs/dedup.py -r local fixtures/dedup
	$(BIN)/python jobs/wordcount.py -r local fixtures/wordcount
	$(BIN)/python jobs/earthquakes.py -r local fixtures/earthquakes

test: $(VENV)/has-test
	@$(BIN)/python $(COMPILE)
	$(BIN)/python $(PARALLEL_PYTEST) $(ARGS)

# Tasks run on the cluster's Python, which may be as old as 3.9. For speed, this omits slow tests and
# the published data, and gives each property test fewer examples. It also omits the tests of code
# that is not in tasks: plots, the local runner and the one-node cluster.
test-py39: venv-py39
	@$(VENV39)/bin/python $(COMPILE)
	env -u STREAMJOBS_DATA STREAMJOBS_EXAMPLES=$${STREAMJOBS_EXAMPLES:-10} $(VENV39)/bin/python \
		$(PARALLEL_PYTEST) -m "not slow" -k "not (plot or local or test_cluster)" \
		$(TASK_CODE_TESTS) $(ARGS)

test-hadoop: $(VENV)/has-test
	@$(BIN)/python $(COMPILE)
	$(BIN)/python -m pytest -q -n 2 --maxschedchunk 1 tests/hadoop $(ARGS)

# Stock Hadoop listens on every interface, so it runs in a network namespace with only loopback.
test-clusters: $(VENV)/has-test
	$(BIN)/python tests/clusters/fetch.py
	unshare --map-root-user --net --uts --pid --mount-proc --kill-child sh -ec \
		'ip link set lo up; hostname localhost; "$$@"' - $(BIN)/python -m pytest -q tests/clusters $(ARGS)

lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python tests/bench/run.py $(ARGS)

venv-py39: $(VENV39)/has-test-tasks

cluster-up cluster-down: cluster-%: $(VENV)/has-base
	@PYTHONPATH=jobs $(BIN)/python -m streamjobs cluster $*

clean:
	rm -rf $(VENV) $(VENV39) .python39 build jobs/*.egg-info *.egg-info

# The stamp file has-EXTRA records that setup.cfg's extra of that name is installed.
$(VENV)/has-base: setup.cfg
	@echo "Setting up $(VENV)"
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(BIN)/python $(PIP_INSTALL) -e .
	@touch $@

$(VENV)/has-%: $(VENV)/has-base
	@echo "Installing the $* tools"
	@$(BIN)/python $(PIP_INSTALL) -e ".[$*]"
	@touch $@

$(VENV39)/has-test-tasks: setup.cfg
	@echo "Setting up $(VENV39)"
	@test -x $(VENV39)/bin/pip || $(PYTHON39) -m venv $(VENV39)
	@$(VENV39)/bin/python -V | grep '^Python 3\.9\.' || { echo "$(VENV39) is not Python 3.9"; exit 1; }
	@$(VENV39)/bin/python $(PIP_INSTALL) -e ".[test-tasks]"
	@touch $@
