import pytest

from webhook.policy import engine
from webhook.state.state import State, kind_of


@pytest.fixture(autouse=True)
def rules_read_only_what_they_declare(monkeypatch):
    """Watches, RBAC and what `--cluster` lists all follow from the declarations."""
    run, store, running = engine._run, State.store, []

    def recording_store(state, kind):
        if running:
            rule = running[0]
            assert kind in {*rule.kinds, *map(kind_of, rule.reads), *rule.gets}, f"{rule.id} reads {kind.__name__}"
        return store(state, kind)

    def checked_run(rule, subject, ctx):
        running.append(rule)
        try:
            return run(rule, subject, ctx)
        finally:
            running.clear()

    monkeypatch.setattr(State, "store", recording_store)
    monkeypatch.setattr(engine, "_run", checked_run)
