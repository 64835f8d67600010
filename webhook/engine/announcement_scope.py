"""The Nodes, interfaces and peers to which an announcement is limited, where ipwarden cannot see which exist.

Such a limit is taken to be met. It can still be compared with an earlier one, to tell widening from narrowing.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from webhook.model.bgp import Session
from webhook.model.meta import Object
from webhook.model.selectors import Requirement, Selector
from webhook.model.text import listing

_EVERY_NODE = Requirement("kubernetes.io/os", "In", ("linux",))  # no announcer runs on anything else
_INTERFACE_NAME = re.compile(r"\^?([\w-]{1,15})\$?")
_MOST_REPETITIONS = 3  # a pattern with more of them could take too long to try


class Scope(NamedTuple):
    """One place from which a route announces."""

    set_by: Object
    nodes: tuple[Requirement, ...] = ()  # a Node must meet all of them
    interface: str = ""  # empty for all
    is_pattern: bool = False  # the interface is a regular expression
    has_peer: bool = True  # False if no router outside the cluster is seen to listen
    family: str = ""  # empty for both IP families
    session: Session = frozenset()  # empty for L2, and if it is not known, as in an old snapshot


def terms_of(selector: Selector) -> tuple[Requirement, ...]:
    """Return a selector's labels and expressions in one form."""
    labels = (Requirement(key, "In", (value,)) for key, value in selector.match_labels.items())
    return (*labels, *selector.match_expressions)


def _implies(old: Requirement, new: Requirement) -> bool:
    if old.key != new.key:
        return False
    if old.operator == "In":
        return all(new.matches({old.key: value}) for value in old.values)
    if old.operator == "DoesNotExist":
        return new.matches({})
    return old.operator == new.operator and set(new.values) <= set(old.values)


def _keeps_nodes(old: Scope, new: Scope) -> bool:
    return all(any(_implies(known, term) for known in (*old.nodes, _EVERY_NODE)) for term in new.nodes)


def _keeps_interface(old: Scope, new: Scope) -> bool:
    if new.interface in ("", ".*", ".+", old.interface):
        return True
    name = _INTERFACE_NAME.fullmatch(old.interface)
    if not (name and new.is_pattern) or len(re.findall(r"[*+?{]", new.interface)) > _MOST_REPETITIONS:
        return False
    try:
        return re.search(new.interface, name[1]) is not None
    except (re.error, OverflowError):
        return False


def _untried_session(old: Scope, candidates: Sequence[Scope], before: Sequence[Scope]) -> str:
    """Say what differs if none of the scopes that take an old one's place has a BGP session that was there before."""
    tried = {scope.session for scope in before}
    if not old.session or any(new.session in tried for new in candidates):
        return ""
    differences = min((old.session ^ new.session for new in candidates), key=len)
    names = listing(sorted({name for name, _ in differences}))
    return f"its BGP session or route gets another {names}, and ipwarden cannot see whether the router accepts that"


def narrowing(before: Sequence[Scope], after: Sequence[Scope]) -> str:
    """Say what the later scopes may leave out of the earlier ones. Empty if they include them all."""
    for old in (scope for scope in before if scope.has_peer):
        peered = [new for new in after if new.has_peer]
        on_its_nodes = [new for new in peered if _keeps_nodes(old, new)]
        if not peered:
            return f"no peer takes the place of {old.set_by.title}, and ipwarden cannot see who else learns the route"
        if not on_its_nodes:
            return f"{peered[0].set_by.title} is for fewer or other Nodes than before, and may select none"
        if not any(_keeps_interface(old, new) for new in on_its_nodes):
            title = on_its_nodes[0].set_by.title
            return f"{title} has fewer or other interfaces than before, and ipwarden cannot see which the Nodes have"
        if untried := _untried_session(old, on_its_nodes, before):
            return untried
    return ""
