"""What becomes of an object that has left its source: each tool's prune settings and opt-outs."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from webhook.model import marks
from webhook.repository.parse import Contents
from webhook.repository.source import Source


class Fate(NamedTuple):
    outcome: Literal["pruned", "kept", "unknown"]
    why: str = ""


def _opt_out(tool: str, found: Mapping[str, str], app_deleted: bool, defaults: Sequence[str]) -> str:
    """The label or annotation that keeps an object. With no `tool`, any tool's counts."""
    if tool in ("", "Kustomization"):
        for key, value in marks.FLUX_KEEPS.items():
            if found.get(key, "").lower() == value.lower():
                return f"{key}: {value}"
    option = "Delete=false" if app_deleted else "Prune=false"
    own = [each for each in marks.sync_options(found) if each.startswith(option.removesuffix("false"))]
    if tool in ("", "Application") and option in (own or defaults):
        return f"the sync option {option}"
    if found.get(marks.HELM_POLICY) == "keep" and (
        tool in ("helm", "HelmRelease") or (tool, app_deleted) == ("Application", True)
    ):
        return f"{marks.HELM_POLICY}: keep"
    return ""


class Pruning:
    """Answers from the sources as they are after the change."""

    def __init__(self, contents: list[Contents]) -> None:
        self._contents: dict[object, list[Contents]] = {}
        for each in contents:
            self._contents.setdefault(each.source.identity, []).append(each)

    def fate(self, old: Source, found: Mapping[str, str], from_local_file: bool = True) -> Fate:
        """Of an object that `old` had, and that has these labels and annotations in the cluster."""
        siblings = self._contents.get(old.identity, [])
        now = [each for each in siblings if each.source.name == old.name] or siblings
        tool = old.app.reference.kind if old.app else "helm" if old.type == "helm" else ""
        latest = now[0].source.app if now else old.app
        if mark := _opt_out(tool, found, bool(old.app and not now), latest.sync_options if latest else ()):
            return Fate("kept", f"it has {mark}")
        for each in now:
            if each.failed or (each.problems and not from_local_file):
                return Fate("unknown", f"{each.source.title} could not be rendered: {each.problems[0].why}")
        if old.app is None:
            return Fate("pruned")
        if not now:
            return self._after_deletion(old)
        app = now[0].source.app
        assert app is not None
        if not app.prunes:
            return Fate("kept", f"{app.title} does not prune")
        if app.suspended:
            return Fate(
                "unknown", f"{app.title} is suspended, and prunes it when it is resumed; resume it in this change"
            )
        if not app.prunes_to_nothing and not any(each.documents for each in siblings):
            why = "so Argo CD prunes only at a later sync; to prune now, set automated.allowEmpty"
            return Fate("unknown", f"{app.title} is left empty, {why}")
        return Fate("pruned")

    def _after_deletion(self, old: Source) -> Fate:
        """The app has left its own source."""
        assert old.app is not None
        above = self.fate(old.parent, old.app.marks) if old.parent else Fate("pruned")
        if above.outcome == "unknown":
            return above
        if above.outcome == "kept":
            return Fate("kept", f"{old.app.title} is not deleted: {above.why}")
        if not old.app.cascades or old.app.suspended:
            return Fate("kept", f"{old.app.title} leaves its objects when it is deleted")
        return Fate("pruned")
