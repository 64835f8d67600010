"""Trying every product's routes on an address, and saying "not known" where a route may be out of sight."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from webhook.addressplan.allocation.pool_set import Key, key_of
from webhook.addressplan.announcements.addresses import Holding
from webhook.engine.allocator import Allocator, Balancer
from webhook.engine.announcer import Address, Condition, Route, all_of
from webhook.model.kinds import ANNOUNCING
from webhook.model.meta import Object
from webhook.model.text import listing
from webhook.state.state import State

_REASONS_SHOWN = 3


class RepositoryView(NamedTuple):
    """What one revision of a repository shows of announcements, beside the objects that it puts in the state."""

    pools: Collection[Key] = ()  # those that it defines. Their advertisements are expected beside them
    incomplete: str = ""  # why it may not have all of them
    unread: str = ""  # something in it that seems to announce, and could not be read
    unread_has_changed: bool = False  # then not even a state shows what that makes
    # Two signs that something else announces. They rule out "never announced", but do not excuse taking a route away.
    elsewhere: Callable[[], str] = str  # of advertisements that are applied in another way. A state would show those
    other_product: Callable[[], str] = str  # of an announcer that has no model
    in_values: Mapping[Key, Balancer] = {}  # the Services in charts' values, with their labels and classes


class Status(NamedTuple):
    """Whether what a load balancer has in one IP family is announced."""

    holding: Holding
    is_announced: bool | None
    routes: Sequence[Route] = ()  # that announce it, or may
    why: str = ""  # it is not announced, or that is not known
    switches: Sequence[Object] = ()  # the releases and ConfigMaps that stand in the way, or may
    rests_on_unread: bool = False  # only an advertisement that could not be read may announce it

    @property
    def text(self) -> str:
        if self.is_announced:
            return f"announced over {listing(dict.fromkeys(map(str, self.routes)))}"
        return "not announced" if self.is_announced is False else "not known to be announced"


class _Attempt(NamedTuple):
    route: Route
    succeeds: bool | None
    obstacle: Condition | None


def _attempt(route: Route, address: Address) -> _Attempt:
    doubtful = None
    for condition in route.conditions(address):
        if condition.holds is False:
            return _Attempt(route, False, condition)
        if condition.holds is None:
            doubtful = doubtful or condition
    return _Attempt(route, None if doubtful else True, doubtful)


def _reasons(obstacles: Sequence[Condition]) -> str:
    """A switch comes first, since it stops every route."""
    reasons = list(dict.fromkeys(obstacle.why for obstacle in sorted(obstacles, key=lambda one: not one.set_by)))
    more = len(reasons) - _REASONS_SHOWN
    return "; ".join(reasons[:_REASONS_SHOWN]) + (f"; and {more} more do not fit either" if more > 0 else "")


class Routes:
    """All the routes of one cluster at one time. Any product's route may announce an address."""

    def __init__(self, state: State, earlier: State, allocators: Sequence[Allocator], view: RepositoryView) -> None:
        self._state, self.view = state, view
        self.announcers = {allocator.product: allocator.announcer for allocator in allocators if allocator.announcer}
        routes = (route for announcer in self.announcers.values() for route in announcer.routes(state, earlier))
        self.all = [route for route in routes if not any(obj.unreadable for obj in route.objects)]
        self._unreadable = [obj for kind in ANNOUNCING for obj in state.store(kind) if obj.unreadable]

    def is_listed(self, product: str) -> bool:
        """Whether the state has every object by which a product announces."""
        kinds = self.announcers[product].kinds if product in self.announcers else ANNOUNCING
        return self._state.complete >= set(kinds)

    def _doubt(self, address: Address) -> str:
        """Say why a route that is not in sight may announce an address."""
        view, is_listed = self.view, self.is_listed(address.allocator)
        if self._unreadable:
            return f"{self._unreadable[0].title} cannot be read"
        if view.unread and (view.unread_has_changed or not is_listed):
            return view.unread
        if address.pool is None:
            return "its pool is not known"
        if is_listed:
            return ""
        if key_of(address.pool) not in view.pools:
            return "the state does not list the kinds that announce; a new snapshot has them"
        return view.incomplete

    def _of_address(self, holding: Holding, address: Address) -> Status:
        attempts = [_attempt(route, address) for route in self.all]
        if working := [attempt.route for attempt in attempts if attempt.succeeds]:
            return Status(holding, True, working)
        possible = [attempt for attempt in attempts if attempt.succeeds is None]
        obstacles = [attempt.obstacle for attempt in possible or attempts if attempt.obstacle]
        switches = [obstacle.set_by for obstacle in obstacles if obstacle.set_by]
        if possible:
            return Status(holding, None, [attempt.route for attempt in possible], _reasons(obstacles), switches)
        announcer = self.announcers.get(address.allocator)
        why = _reasons(obstacles) or (announcer.missing if announcer else "nothing announces it")
        if doubt := self._doubt(address):
            is_unread = bool(self._unreadable) or doubt == self.view.unread
            return Status(holding, None, (), f"as far as can be seen {why}, but {doubt}", switches, is_unread)
        return Status(holding, False, (), why, switches)

    def status(self, holding: Holding) -> Status:
        statuses = [self._of_address(holding, address) for address in holding.addresses]
        answer = all_of(status.is_announced for status in statuses)
        routes = [route for status in statuses for route in status.routes]
        worst = next(status for status in statuses if status.is_announced is answer)
        if answer is False and holding.is_one_of and any(status.is_announced is not False for status in statuses):
            why = f"only a state shows which pool its address is from, and for one of them {worst.why}"
            return worst._replace(is_announced=None, routes=routes, why=why)
        return worst._replace(routes=routes)
