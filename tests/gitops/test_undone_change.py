"""`check` takes a change out of the state while the rules judge it."""

import pytest

from webhook.gitops.check import _undone
from webhook.model.core import Namespace
from webhook.model.meta import Change, Meta
from webhook.state.state import State

OLD, NEW = Namespace(Meta("shop")), Namespace(Meta("shop", labels={"team": "web"}))


@pytest.mark.parametrize(("old", "new"), [(None, NEW), (OLD, NEW), (OLD, None)], ids=["create", "update", "delete"])
def test_the_change_is_put_back_if_a_rule_raises(old, new):
    state = State()
    store = state.store(Namespace)
    if new:
        store.put(new)
    with pytest.raises(RuntimeError), _undone(Change(old, new), state):
        assert store.get(OLD.key) == old
        raise RuntimeError
    assert store.get(OLD.key) == new
