PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
COMPILED := .venv/compiled
DRIVER := .venv/browser-ready
# Cluster tests often wait for a grace period or a watch, so they have more workers than there are cores. They are
# handed out in the groups and the order that tests/cluster/conftest.py gives them.
ON_CLUSTERS := -n 4 --dist loadgroup --no-loadscope-reorder tests/cluster tests/released
OFFLINE := -n 2 --dist worksteal --ignore tests/cluster --ignore tests/released
# The cores are busy, so a Go program gains nothing from a second thread or from saving memory. Without those, the API
# server, etcd, kubectl, helm and kustomize take about a third less CPU.
LEAN_GO := GOMAXPROCS=1 GOGC=400
# Many container images set this. Each ipwarden that a test starts would then compile all of its source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test test-cluster test-offline test-fast lint binaries demo sandbox test-versions test-floors test-upgrade test-packages test-node test-alerts test-map upstream chaos fuzz bench generate

test: $(READY) ## lint, types and all tests
	@$(MAKE) --no-print-directory --keep-going --jobs 3 lint test-cluster test-offline

test-cluster: binaries $(COMPILED) ## the tests that need a control plane
	$(LEAN_GO) $(BIN)/pytest -q $(ON_CLUSTERS)

# These run with a low priority, in the CPU time that the cluster tests leave.
test-offline: binaries $(COMPILED) ## all other tests
	$(LEAN_GO) nice $(BIN)/pytest -q $(OFFLINE)

binaries: $(READY)
	$(BIN)/python -m tests.harness.binaries

test-fast: $(READY) ## the tests that need no binary
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(READY) ## a throwaway control plane, without ipwarden and then with it
	@exec $(BIN)/python -m tests.demo

sandbox: $(READY) ## the same cluster, left running until Ctrl-C; ARGS="--config FILE"
	@exec $(BIN)/python -m tests.demo --sandbox $(ARGS)

test-versions: $(READY) ## the cluster tests on each supported Kubernetes
	for version in 1.32 1.33 1.34; do \
		KUBEBUILDER_ASSETS= KUBERNETES_VERSION=$$version $(BIN)/pytest $(ON_CLUSTERS) || exit 1; \
	done

test-floors: $(READY) ## all tests on the oldest version of each library that pyproject.toml allows
	$(PYTHON) -m venv --clear .venv/floors
	sed -n 's/^    "\([A-Za-z-]*\)[^>]*>=\([0-9.]*\).*/\1==\2/p' pyproject.toml | grep -v setuptools > .venv/floors/constraints.txt
	.venv/floors/bin/pip install --quiet --constraint .venv/floors/constraints.txt --editable '.[dev]'
	.venv/floors/bin/pytest $(OFFLINE) $(ARGS)
	.venv/floors/bin/pytest $(ON_CLUSTERS) $(ARGS)

test-upgrade: $(READY) ## the manual's upgrade and rollback, with the last release's code from git's history
	$(BIN)/pytest tests/released/upgrade.py

test-packages: $(READY) ## the README's commands, from a wheel and from a git URL of the last commit
	$(BIN)/pytest tests/install/packages.py

test-alerts: $(READY) ## every alert, by the promtool on the PATH
	$(BIN)/pytest tests/install/alerts.py

test-map: $(DRIVER) ## the map, in the chromium on the PATH
	$(BIN)/pytest tests/output/browser.py

upstream: $(READY) ## ipwarden's reading of delivery tools' files, against those tools' own output
	$(BIN)/pytest tests/upstream/compare_*.py

test-node: $(READY) ## ARGS=kubelet: the image and the chart; ARGS=moves: six kube-proxies. Needs root, and installs Debian packages
	$(BIN)/python -m tests.node $(ARGS)

chaos: $(READY) ## random operations and faults; ARGS="--seed 2", or ARGS=--without-second-gate
	$(BIN)/python -m tests.chaos $(ARGS)

fuzz: $(READY) ## hostile repositories for check; ARGS="--seed 5000 --cases 100"
	$(BIN)/python -m tests.fuzz $(ARGS)

bench: $(DRIVER) ## side by side with OPA and conftest; ARGS names the parts, such as ARGS="check audit"
	$(BIN)/python -m tests.bench $(ARGS)

generate: $(READY) ## rewrite the files that are generated from the source
	$(BIN)/ipwarden manifests > manifests/ipwarden.yaml
	$(BIN)/ipwarden rules -o markdown > docs/rules.md
	$(BIN)/python -m webhook.install.chart manifests

# Collecting the tests compiles nearly all that they import. Otherwise each worker would do that at the same time.
$(COMPILED): $(READY)
	@$(BIN)/pytest --collect-only -qq > /dev/null; touch $@

$(DRIVER): $(READY)
	@$(BIN)/pip install --quiet playwright==1.66.1 && touch $@

$(READY): pyproject.toml constraints.txt
	@echo "Installing ipwarden and its tools into .venv, which takes about a minute"
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "needs Python 3.11 or later; set PYTHON=")'
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@touch $@
