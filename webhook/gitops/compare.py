"""The sources of both revisions side by side: which count, and which changed without being rendered."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from webhook.engine.finding import Reference
from webhook.files.discover import CHART, KUSTOMIZATIONS
from webhook.gitops.manifest import Manifest, manifests_in
from webhook.model.errors import UserError
from webhook.model.networking import ServiceCIDR
from webhook.model.text import listing
from webhook.output.terminal import warn
from webhook.repository.parse import Contents
from webhook.repository.read import Revision
from webhook.repository.source import Source
from webhook.repository.unread import Unread, fingerprint_of, names_a_pool_kind


class Unjudged(NamedTuple):
    """A source or a PATH that changed, and that could not be judged."""

    reference: Reference
    file: str
    line: int
    why: str
    cause: str = ""

    @classmethod
    def path(cls, name: str, why: str, file: str = "") -> "Unjudged":
        return cls(Reference("", "Source", None, name), file or name, 1, why)


class Sides(NamedTuple):
    """Some sources after the change, and before."""

    new: list[Contents]
    old: list[Contents]


def _first(source: Source) -> Source:
    """The source from which this one was reached."""
    return list(source.lineage())[-1]


def _with_cause(contents: Contents, cause: str) -> list[Unread]:
    return [unread for unread in contents.unread if unread.cause == cause]


class Comparison:
    """Raises UserError if a source that counts is invalid or broken."""

    def __init__(self, head: Revision, base: Revision) -> None:
        keys = {each.source.key for each in head.contents if each.source.type != "plain"}
        self.head, self.base = head, base
        unexpanded = {each.source.identity for each in head.contents if _with_cause(each, "not-expanded")}
        # What such a set applied before, it may apply still.
        self.maybe_applied = {
            each.source for each in base.contents if any(s.identity in unexpanded for s in each.source.lineage())
        }
        self.contents = [
            each
            for each in head.contents
            if not _switched_off(first := _first(each.source), base, keys)
            or base.reacher(first.key) in self.maybe_applied
        ]
        self.old_contents = base.contents
        for unread in (unread for each in self.contents for unread in _with_cause(each, "invalid")):
            raise UserError(unread.why)
        if broken := list(self._broken()):
            raise UserError("\n".join(broken))
        self._folders = {each.source.folder for each in head.contents}
        self.manifests = {each: manifests_in(each) for each in self.contents + self.old_contents}
        for each in self.old_contents:
            if self.manifests[each] and (each.failed or self.is_maybe_unapplied(each.source)):
                for manifest in self.manifests[each]:
                    manifest.maybe_unapplied = True

    def is_maybe_unapplied(self, old: Source) -> bool:
        first = _first(old)
        switched_on = first.app is None and self.head.reacher(first.key)
        # A `--base` may lead to the very folder that the PATHs lead to, which says nothing of what was before.
        same_folder = old.folder and old.folder in self._folders and not self.base.tree.contains(old.folder)
        return bool(switched_on or same_folder)

    def manifests_of(self, contents: list[Contents]) -> list[Manifest]:
        return [manifest for each in contents for manifest in self.manifests[each]]

    def _broken(self) -> Iterator[str]:
        """Those that fail by their own fault, and are a PATH or built at the base. Others may never have been meant to
        build by themselves."""

        def names(contents: Contents) -> set[object]:
            return {contents.source.identity, contents.source.name}

        built = {name for old in self.old_contents if not old.failed for name in names(old)}
        built -= {name for old in self.old_contents if _with_cause(old, "broken") for name in names(old)}
        for each in self.contents:
            for unread in _with_cause(each, "broken"):
                if names(each) & built or (each.source.folder and self.head.tree.names(each.source.folder)):
                    yield f"{each.source.title}: {unread.why}"

    def unjudged(self, sides: Sides) -> Iterator[Unjudged]:
        """A source is reported if the part of it that was not rendered could bear on an address, and has changed."""
        after, before = (Counter(u.fingerprint for each in side for u in each.problems) for side in sides)
        reported = set()
        for each in sides.new:
            changed = (u for u in each.problems if u.fingerprint and after[u.fingerprint] > before[u.fingerprint])
            if unread := next(changed, None):
                reported.add(each.source.identity)
                yield unjudged_source(each, unread, unread.why)
        for each in sides.old:
            gone = (u for u in each.problems if u.fingerprint and before[u.fingerprint] > after[u.fingerprint])
            if each.source.identity not in reported and (unread := next(gone, None)):
                why = "what it had before the change is not known, so a deletion could be missed"
                yield unjudged_source(each, unread, f"{why}. At the base: {unread.why}")
                continue
            for unread in _with_cause(each, "invalid")[:1]:
                if any(parsed.not_yaml for parsed in each.objects):
                    warn(f"at the base, {unread.why}")
                else:
                    why = "it cannot be read at the base, so a deletion could be missed; compare by hand"
                    yield unjudged_source(each, unread, f"{why}: {unread.why}")
        yield from self._changed_generators(sides)
        yield from self._changed_unknown_fields(sides)

    def _has_addresses(self, contents: Contents) -> bool:
        texts = [
            *(parsed.item.document.text for parsed in contents.objects),
            *(t for v in contents.values for t in v.layers),
        ]
        return bool(fingerprint_of(texts)) or any(each.fingerprint for each in contents.problems)

    def _changed_unknown_fields(self, sides: Sides) -> Iterator[Unjudged]:
        old = {each.source.identity: each.source for each in sides.old}
        for identity, source in {each.source.identity: each.source for each in sides.new}.items():
            app, before = source.app, old[identity].app if identity in old else None
            if not (app and before and app.unknown != before.unknown) or bool(source.folder) != bool(
                old[identity].folder
            ):
                continue
            below = (
                each for side in sides for each in side if any(s.identity == identity for s in each.source.lineage())
            )
            if any(map(self._has_addresses, below)):
                fields = sorted({name for name, _ in app.unknown.items() ^ before.unknown.items()})
                why = f"its source has addresses, and ipwarden does not follow a change of {listing(fields)}"
                yield Unjudged(app.reference, app.file, app.line, f"{why}; check the effect by hand", "unknown-field")

    def _changed_generators(self, sides: Sides) -> Iterator[Unjudged]:
        """A folder that is read by itself may be one that an ApplicationSet no longer applies."""
        alone = self.manifests_of(
            [each for each in sides.old if each.source.app is None or each.source in self.maybe_applied]
        )
        if any(m.kind.model is ServiceCIDR or names_a_pool_kind(f"kind: {m.kind.name}") for m in alone):
            now = {unread.fingerprint for each in sides.new for unread in _with_cause(each, "generators")}
            was_expanded = {each.source.identity for each in sides.old if each.apps}
            for each in sides.old:
                for unread in [u for u in _with_cause(each, "generators") if u.fingerprint not in now][:1]:
                    yield Unjudged.path(each.source.name, unread.why)
            for each in (each for each in sides.new if each.source.identity in was_expanded):
                yield from (Unjudged.path(each.source.name, u.why) for u in _with_cause(each, "generators")[:1])


def _switched_off(first: Source, base: Revision, keys: set[str]) -> bool:
    """Whether the change leaves a file or folder in place, and takes away what applied it. Then it is pruned.

    Removing a folder's own kustomization is not that: the tool that applied the folder now reads it as it is.
    """
    reacher = base.reacher(first.key) if first.app is None else None
    if reacher is None:
        return False
    inside = reacher.key == "." or first.key.startswith(f"{reacher.key}/")
    return not (reacher.app is None and inside and reacher.key not in keys)


def unjudged_source(contents: Contents, unread: Unread, why: str) -> Unjudged:
    if unread.cause == "remote-chart" and (
        variables := sorted(set(re.findall(r"\$\{(\w+)", " ".join(unread.fingerprint))))
    ):
        why = f"{why}, and its values need {listing(variables)}; give --var {variables[0]}=VALUE"
    elif unread.needs_render:
        why = f"{why}; to judge it, use --render"
    source = contents.source
    if source.app and unread.cause != "not-understood":
        return Unjudged(source.app.reference, source.app.file, source.app.line, why, unread.cause)
    names = {"kustomize": KUSTOMIZATIONS, "helm": [CHART]}.get(source.type, ())
    index = next(filter(source.has_file, names), "")
    file = unread.file or f"{source.name}/{index}".removeprefix("./").removesuffix("/")
    return Unjudged.path(source.name, why, file)._replace(line=unread.line, cause=unread.cause)
