"""The shape of the file given as `--config`."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from webhook.model.kinds import SUBJECTS, subject_named
from webhook.model.shape import Misfit
from webhook.model.text import did_you_mean, quoted

Setting = Literal["deny", "warn", "off"]
Integration = Literal["antrea", "karmada", "cilium", "mesh"]
ControllerName = Literal["servicecidr"]

# How long Kubernetes gives API servers to notice that a range is terminating.
DEFAULT_GRACE_SECONDS = 10.0


class Section(Struct, frozen=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    pass


class Waiver(Section, frozen=True):
    rule: str
    object: str  # Kind/name or Kind/namespace/name
    reason: str


class Config(Section, frozen=True):
    mode: Literal["enforce", "warn"] = "enforce"
    rules: dict[str, Setting] = {}
    waivers: tuple[Waiver, ...] = ()
    integrations: tuple[Integration, ...] = ()
    controllers: tuple[ControllerName, ...] = ("servicecidr",)

    def misfits(self) -> Iterator[Misfit]:
        """What is wrong with values that have the right type."""
        for index, waiver in enumerate(self.waivers):
            if problem := _bad_reference(waiver.object):
                yield Misfit(f"waivers[{index}].object", problem)
            if not waiver.reason.strip():
                yield Misfit(f"waivers[{index}].reason", "say why the rule is waived")


def _bad_reference(reference: str) -> str | None:
    name, *rest = reference.split("/")
    kind = subject_named(name)
    if kind is None:
        return f"unknown kind {quoted(name)}{did_you_mean(name, [k.name for k in SUBJECTS])}"
    if len(rest) != 1 + kind.namespaced or not all(rest):
        return f"write it as {name}/{'NAMESPACE/' if kind.namespaced else ''}NAME"
    return None
