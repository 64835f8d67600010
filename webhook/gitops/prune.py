"""What becomes of an object that has left its source: each tool's prune settings and opt-outs."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from webhook.model import marks
from webhook.repository.parse import Contents
from webhook.repository.source import Source


class Fate(NamedTuple):
    outcome: Literal["pruned", "kept", "unknown"]
    why: str = ""


def _opt_out(tool: str, found: Mapping[str, str], app_deleted: bool) -> str:
    """The label or annotation that keeps an object. With no `tool`, any tool's counts."""
    if tool in ("", "Kustomization"):
        for key, value in marks.FLUX_KEEPS.items():
            if found.get(key, "").lower() == value.lower():
                return f"{key}: {value}"
    option = "Delete=false" if app_deleted else "Prune=false"
    if tool in ("", "Application") and option in marks.sync_options(found):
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

    def successors(self, old: Source) -> list[Contents]:
        """The same source after the change."""
        siblings = self._contents.get(old.identity, [])
        return [each for each in siblings if each.source.name == old.name] or siblings

    def is_reinstalled(self, old: Source) -> bool:
        """helm-controller uninstalls a release first when its name or one of its namespaces changes."""
        return any(
            old.app and new.source.app and old.app.release != new.source.app.release for new in self.successors(old)
        )

    def goes_with_its_app(self, old: Source, found: Mapping[str, str], written: Mapping[str, str]) -> bool:
        assert old.app is not None
        tool = old.app.reference.kind
        return old.app.cascades and not _opt_out(tool, written if tool == "HelmRelease" else found, True)

    def fate(
        self,
        old: Source,
        found: Mapping[str, str],
        from_local_file: bool = True,
        written: Mapping[str, str] | None = None,
    ) -> Fate:
        """Of an object that `old` had, with the marks that are `found` in the cluster, and those `written`."""
        now, tool = self.successors(old), old.app.reference.kind if old.app else "helm" if old.type == "helm" else ""
        if tool in ("helm", "HelmRelease") and written is not None and (not now or self.is_reinstalled(old)):
            found = written  # an uninstall does not look at the live object
        if mark := _opt_out(tool, found, bool(old.app and not now)):
            return Fate("kept", f"it has {mark}")
        fate, latest = self._by_its_app(old, now, from_local_file), now[0].source.app if now else old.app
        option = "Prune=" if now else "Delete="
        has_its_own = any(each.startswith(option) for each in marks.sync_options(found))
        if fate.outcome == "pruned" and latest and f"{option}false" in latest.sync_options and not has_its_own:
            why = f"Argo CD before 3.4 ignores {option}false on {latest.title}"
            return Fate("unknown", f"{why}; first annotate it with {marks.SYNC_OPTIONS}: {option}false, and sync")
        return fate

    def _by_its_app(self, old: Source, now: list[Contents], from_local_file: bool) -> Fate:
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
        if not app.prunes_to_nothing and not any(each.documents for each in self._contents[old.identity]):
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
