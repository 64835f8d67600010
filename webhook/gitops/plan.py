"""What a change does to the address plan, in short."""

from typing import Literal

from msgspec import Struct

from webhook.gitops.changeset import ChangeSet
from webhook.model.net import FAMILIES, Family
from webhook.model.networking import ServiceCIDR
from webhook.model.text import amount, plain
from webhook.state.coverage import capacity

_ACTIONS: dict[str, Literal["add", "change", "remove"]] = {"CREATE": "add", "UPDATE": "change", "DELETE": "remove"}
_SIGNS = {"add": "+", "change": "~", "remove": "-"}


class RangeStep(Struct, frozen=True, rename="camel"):
    action: Literal["add", "change", "remove"]
    name: str
    cidrs: tuple[str, ...]


class Capacity(Struct, frozen=True):
    family: Family
    before: int
    after: int


class Plan(Struct, frozen=True, rename="camel"):
    ranges: list[RangeStep]
    capacity: list[Capacity]
    all_ranges_known: bool

    def lines(self) -> list[str]:
        counts = [sum(step.action == action for step in self.ranges) for action in _SIGNS]
        lines = ["Plan: ranges: {} added, {} changed, {} removed".format(*counts)]
        for step in self.ranges:
            lines.append(f"  {_SIGNS[step.action]} {plain(step.name)}  {plain(', '.join(step.cidrs))}")
        scope = "" if self.all_ranges_known else " (of the ranges in these files)"
        lines += [
            f"  {c.family} capacity: {amount(c.before)} -> {amount(c.after)} addresses{scope}" for c in self.capacity
        ]
        return lines


def plan_of(changes: ChangeSet) -> Plan:
    ranges = [change for change, _ in changes.steps if isinstance(change.subject, ServiceCIDR)]
    steps = [RangeStep(_ACTIONS[c.operation], c.subject.name, c.subject.spec.cidrs) for c in ranges]
    sizes = [Capacity(family, capacity(changes.before, family), capacity(changes.after, family)) for family in FAMILIES]
    return Plan(
        sorted(steps, key=lambda step: (step.action, step.name)),
        [size for size in sizes if size.before or size.after],
        ServiceCIDR in changes.before.complete,
    )
