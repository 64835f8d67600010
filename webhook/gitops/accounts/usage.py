"""Tells how a run used a file: which targets get it, and whether an address in it became a claim."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from webhook.engine.address_plan import ROLES
from webhook.engine.claim import Claim
from webhook.engine.feature import Features
from webhook.files.discover import SUFFIXES
from webhook.gitops.result import Judgement
from webhook.model.gateway import Gateway
from webhook.model.kind import Kind
from webhook.model.net import Span
from webhook.model.service import Service
from webhook.repository.addresses import LIST, Header, WrittenAddress
from webhook.repository.contents import Contents
from webhook.repository.judged import judged_kind
from webhook.repository.literal import TEMPLATES
from webhook.repository.locator import files_of
from webhook.targets.target import NEVER_APPLIED
from webhook.tools.registry import RUN_FROM_OUTSIDE

_PLAIN_KEYS = ("loadbalancerip", "loadbalancerips", "clusterip", "clusterips", "externalips")
_TRIMMED = 1  # a pool may leave out the first and the last address of its CIDR


class Usage:
    """How the files of one revision were used. Answers are computed on demand, since most changes touch no address."""

    def __init__(
        self, judgements: Sequence[Judgement], is_old: bool, features: Features, judged: frozenset[Kind]
    ) -> None:
        self._judgements, self._is_old, self._judged = judgements, is_old, judged
        pin_keys = (key.lower() for allocator in features.allocators for key in allocator.pin_keys)
        self._read_keys = {*_PLAIN_KEYS, *pin_keys}
        self._pool_keys = {name: set(chart.pools.split(".")) for name, chart in features.charts.items() if chart.pools}
        self._names: dict[Contents, list[str]] = {}
        self._claims: dict[Judgement, dict[int, list[Claim]]] = {}

    def names_of(self, contents: Contents) -> list[str]:
        """Return the names of the files that a unit is made from."""
        if contents not in self._names:
            self._names[contents] = [contents.tree.display_name(file) for file in files_of(contents)]
        return self._names[contents]

    @cached_property
    def _receivers(self) -> dict[str, dict[Judgement, bool]]:
        """For each file, the targets that get it, and whether each may apply it."""
        receivers: defaultdict[str, dict[Judgement, bool]] = defaultdict(dict)
        for judgement in self._judgements:
            for binding in judgement.target.bindings:
                read = binding.before if self._is_old else binding.after
                for name in (name for contents in read for name in self.names_of(contents)):
                    receivers[name][judgement] = receivers[name].get(judgement) or binding.part != NEVER_APPLIED
        for name, judgement in self._installers_files:
            receivers[name].setdefault(judgement, True)
        return receivers

    @cached_property
    def _installers_files(self) -> set[tuple[str, Judgement]]:
        return {
            (opened.name, judgement)
            for judgement in self._judgements
            for installation in judgement.target.installations
            if (group := installation.before if self._is_old else installation.after) and group.statements
            for file in group.files
            for opened in (file, *file.opened.values())
        }

    @cached_property
    def _rendered(self) -> list[Judgement]:
        """The targets whose manifests come from `--render`, which any file may feed."""
        return [
            judged for judged in self._judgements if any(read.unit.type == "render" for read in judged.target.after)
        ]

    @cached_property
    def unset_variables(self) -> set[str]:
        """The variables that a pool or a pin needs, and that nothing is seen to substitute."""
        texts = []
        for judgement in self._judgements:
            claimed = judgement.claims.before if self._is_old else judgement.claims.after
            texts += [part for read in self._units(judgement) for gap in read.problems for part in gap.fingerprint]
            texts += [manifest.content for manifest in claimed.manifests if manifest.unresolved or manifest.unreadable]
        return {name for text in texts for name in re.findall(r"\$\{(\w+)", text)}

    def receivers(self, file: str) -> list[Judgement]:
        return list(self._receivers.get(file, ()))

    def is_applied(self, file: str) -> bool:
        """Whether a cluster is seen to get a file, whatever the name of its folder suggests."""
        return any(
            may_apply and judged.target.is_cluster for judged, may_apply in self._receivers.get(file, {}).items()
        )

    def is_installers(self, file: str) -> bool:
        return any((file, judgement) in self._installers_files for judgement in self.receivers(file))

    def _claims_by_end(self, judgement: Judgement) -> dict[int, list[Claim]]:
        if judgement not in self._claims:
            claimed = judgement.claims.before if self._is_old else judgement.claims.after
            plan, by_end = judgement.check.context.plan, defaultdict(list)
            objects = (manifest.obj for manifest in claimed.manifests if manifest.obj)
            claims = [claim for obj in objects for claim in plan.claims_of(obj, (*ROLES, "copy"))]
            for claim in (*claims, *(claim for declared in claimed.declared for claim in declared.declaration.claims)):
                for end in {claim.span.first, claim.span.last}:
                    by_end[end].append(claim)
            self._claims[judgement] = by_end
        return self._claims[judgement]

    def _claims_like(self, span: Span, judgement: Judgement) -> Iterator[Claim]:
        """Yield the claims that start where a span starts. A single address may also be where a range ends."""
        by_end = self._claims_by_end(judgement)
        yield from by_end.get(span.first, ())
        if span.size > 1:
            yield from (claim for claim in by_end.get(span.first + _TRIMMED, ()) if claim.span.size > 1)

    def _fed(self, written: WrittenAddress, file: str, claim: Claim, judgement: Judgement) -> bool:
        """Whether a claim got its address from this place in a file.

        A file may have an address under two keys, of which only one is read. So a pin must come from this very line.
        """
        variables = (read.unit.variables for read in self._units(judgement))
        if any(
            unit_variables and unit_variables.values.get(written.key) == written.text for unit_variables in variables
        ):
            return True
        for read in self._units(judgement):
            link = read.unit.link
            if link and written.text in link.input_addresses and file in (link.file, *self.names_of(read)):
                return True
        place = judgement.check.locate(claim, is_old=self._is_old)
        return place is not None and place.file == file and (place.line == written.line or claim.span.size > 1)

    def _kind(self, header: Header) -> Kind | None:
        data = {"apiVersion": header.api_version, "kind": header.kind, "metadata": {"name": header.name}}
        return judged_kind(data, self._judged) if header.kind else None

    def reads_whole(self, header: Header, file: str) -> bool:
        """Whether a document is of a kind, such as a pool, of which rules read every address."""
        kind = self._kind(header)
        return kind is not None and kind.model not in (Service, Gateway) and self._is_manifest(file)

    def _is_read_by_its_key(self, written: WrittenAddress, file: str) -> bool:
        """Return whether a reader looks at this key, even if the value has no effect because a patch overrides it."""
        is_gateways = written.header.kind == "Gateway" and "addresses" in written.keys
        is_known = written.key.lower() in self._read_keys and LIST not in written.keys
        if (is_known or is_gateways) and self._is_manifest(file):
            return True
        return self.reads_whole(written.header, file) or self._is_among_a_charts_pools(written, file)

    def _is_among_a_charts_pools(self, written: WrittenAddress, file: str) -> bool:
        charts = {name for name, keys in self._pool_keys.items() if keys.issubset(written.keys)}
        read = (contents for judgement in self.receivers(file) for contents in self._units(judgement)) if charts else ()
        return any(not charts.isdisjoint(values.charts) for contents in read for values in contents.values)

    def _units(self, judgement: Judgement) -> list[Contents]:
        return judgement.claims.sides.old if self._is_old else judgement.claims.sides.new

    def is_judged(self, written: WrittenAddress, file: str) -> bool:
        if self._is_read_by_its_key(written, file):
            return True
        if written.span is None:  # the units and installers that use a hidden value report it themselves
            return self.is_installers(file) or (not written.text.startswith("ENC[") and self._is_manifest(file))
        if any(True for judgement in self._rendered for _ in self._claims_like(written.span, judgement)):
            return True
        return any(
            self._fed(written, file, claim, judgement)
            for judgement in self.receivers(file)
            for claim in self._claims_like(written.span, judgement)
        )

    def _is_manifest(self, file: str) -> bool:
        suffix = PurePosixPath(file).suffix.lower()
        return file in self._receivers and (suffix in SUFFIXES or (suffix in TEMPLATES and file in self._filled_in))

    @cached_property
    def _filled_in(self) -> set[str]:
        """The files that a tool such as helmfile takes for templates. Its units report what they cannot fill in."""
        read = (contents for judgement in self._judgements for contents in self._units(judgement))
        return {name for contents in read if contents.unit.type in RUN_FROM_OUTSIDE for name in self.names_of(contents)}
