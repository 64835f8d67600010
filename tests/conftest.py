import gc
import re
from contextlib import closing

import pytest

from tests.harness.forkserver import forking
from tests.harness.recycling import Recycler
from webhook.addressplan.announcements.change import Transition
from webhook.engine import policy
from webhook.engine.claim import Declaration
from webhook.state.state import State, kind_of


def pytest_collection_modifyitems(items):
    """Marks what needs a binary, which `make test-fast` leaves out."""
    for item in items:
        if item.path.parent.name == "cluster" or {"repo", "fresh"} & set(item.fixturenames):
            item.add_marker("slow")


def pytest_collection_finish():
    """Keeps the garbage collector from searching all modules and collected tests again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


def pytest_make_parametrize_id(val):
    """A row of a table is named after what is in it."""
    if isinstance(val, dict) and isinstance(val.get("metadata"), dict):
        return f"{val.get('kind')}.{val['metadata'].get('name')}"[:40]
    if isinstance(val, list | tuple):
        return "+".join(pytest_make_parametrize_id(item) or str(item) for item in val)[:60] or "none"
    if isinstance(val, dict | bytes):
        return re.sub(r"[^\w./]+", "_", ascii(val)).strip("_")[:50] or "none"
    return None


@pytest.fixture(autouse=True, scope="session")
def output_is_not_wrapped():
    """pytest-xdist gives its workers a width. Commands would wrap their lines at it, as they do for a terminal."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("COLUMNS", raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def commands_are_forked():
    with forking():
        yield


@pytest.fixture(scope="session")
def recycler(tmp_path_factory):
    with closing(Recycler(lambda: tmp_path_factory.mktemp("recycled"))) as recycler:
        yield recycler


@pytest.fixture
def fresh(recycler, tmp_path):
    """Stock Kubernetes, without its controller manager, and with nothing left of any other test."""
    with recycler.lend(tmp_path) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def pools_need_no_advertisement(request, monkeypatch):
    """Tests of other subjects have pools that nothing announces, so the warning about that is left out of them.

    Taking an announcement away is still denied, and the manual's examples are run with the warning.
    """
    if request.path.parent.name not in ("announcements", "docs", "cluster"):
        monkeypatch.setattr(Transition, "is_newly_unannounced", False)


@pytest.fixture(autouse=True)
def rules_read_only_what_they_declare(monkeypatch):
    """Watches, RBAC and what `--cluster` lists all follow from the declarations."""
    run, store, running = policy._run, State.store, []

    def recording_store(state, kind):
        # Advice is checked against a copy of the state, with whatever that happens to have.
        if running and state is running[0][1].state and kind not in running[0][2]:
            rule, ctx, declared = running[0]  # the set is filled at the rule's first read
            declared.update(rule.kinds, map(kind_of, ctx.policy.sources_of(rule)), rule.gets, rule.consults)
            declared.add(Declaration)
            assert kind in declared, f"{rule.id} reads {kind.__name__}, and does not declare it"
        return store(state, kind)

    def checked_run(rule, subject, ctx):
        running.append((rule, ctx, set()))
        try:
            return run(rule, subject, ctx)
        finally:
            running.clear()

    monkeypatch.setattr(State, "store", recording_store)
    monkeypatch.setattr(policy, "_run", checked_run)
