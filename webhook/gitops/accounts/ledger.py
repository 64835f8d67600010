"""Classifies each address in a file, and finds what it overlaps in the clusters' address plans."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from webhook.engine.claim import Claim, Use
from webhook.engine.feature import Features
from webhook.gitops.accounts.meaning import CLAIMS, Meaning, is_documentation_or_sample, meaning_of
from webhook.gitops.accounts.usage import Usage
from webhook.gitops.request import Request
from webhook.gitops.result import Judgement
from webhook.model import net
from webhook.repository.addresses import WrittenAddress, addresses_written
from webhook.targets.samples import Samples

Class = Literal["judged", "refers", "unknown"]

_PLANNED: tuple[Use, ...] = ("load-balancers", "egress", "multus", "pods", "services", "nodes")
# A file that names one of these whole ranges means "anything private", and not the claims that lie inside it.
_PRIVATE = {
    net.cidr(text).span for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
}
# The networks in a Compose file belong to one host, so they matter only where they overlap a cluster's.
_COMPOSE_FILE = re.compile(r"(?:docker-)?compose.*\.ya?ml")


class Overlap(NamedTuple):
    """A touch is a claim that an address overlaps, with the judgement of the target that has the claim."""

    claim: Claim
    judgement: Judgement


class Account(NamedTuple):
    """An account says whether one address in a file was judged, what it seems to mean, and what it overlaps."""

    written: WrittenAddress
    class_: Class
    meaning: Meaning = "unclear"
    touch: Overlap | None = None
    is_wanted: bool = False  # its key names a variable that a pool or a pin needs, but is not seen to receive

    @property
    def matters(self) -> bool:
        return self.class_ == "unknown" and (self.meaning in CLAIMS or self.touch is not None or self.is_wanted)


class Ledger:
    """The ledger classifies an address in a file as judged, as a mere reference, or as unknown."""

    def __init__(self, judgements: Sequence[Judgement], request: Request, features: Features) -> None:
        judged = request.options.vocabulary.judged
        self.after, self.before = (Usage(judgements, is_old, features, judged) for is_old in (False, True))
        self._judgements, self._request = judgements, request
        self.cluster_names = [judgement.target.name for judgement in judgements]
        self._samples = Samples((), self.cluster_names)

    def _sample_sort(self, file: str) -> str:
        """Return what sort of sample a file is, such as a fixture, or "" if it is not a sample.

        Only the folders below a PATH count, because a user who checks `examples/a` wants that folder judged.
        """
        folders = (
            os.path.relpath(PurePosixPath(file).parent, path)
            for path in (*self._request.paths, *self._request.base_paths)
        )
        below = min((folder for folder in folders if not folder.startswith("..")), key=len, default=None)
        sample = self._samples.of(below or str(PurePosixPath(file).parent), ".")
        return sample.sort if sample else ""

    def is_sample(self, file: str) -> bool:
        """Return whether a file is a fixture, an example or retired, and no cluster is seen to get it."""
        return not self.after.is_applied(file) and bool(self._sample_sort(file))

    def targets_for(self, file: str) -> list[Judgement]:
        """Return the clusters that get a file; failing that, those that its path names; failing that, all."""
        getting = [*self.after.receivers(file), *self.before.receivers(file)]
        clusters = [judgement for judgement in self._judgements if judgement.target.is_cluster]
        path = PurePosixPath(file)
        named = [judgement for judgement in clusters if judgement.target.name in (*path.parts, path.stem)]
        return list(dict.fromkeys(judgement for judgement in getting if judgement in clusters)) or named or clusters

    def _touch(self, span: net.Span, file: str, is_old: bool) -> Overlap | None:
        """Return the narrowest claim that overlaps a span.

        A node's address is ignored unless it is the API server's, because other tools' files are expected to name it.
        """
        touches = []
        for judgement in self.targets_for(file) if span not in _PRIVATE else ():
            plan = (judgement.check.networks.before if is_old else judgement.check.networks.after).plan
            claims = (
                claim for claim in plan.overlapping(span, *_PLANNED) if claim.use != "nodes" or claim.topic == "api"
            )
            touches += [Overlap(claim, judgement) for claim in claims if claim.evidence != "default"]
        return min(touches, key=lambda touch: (touch.claim.span.size, not touch.judgement.is_shown), default=None)

    def accounts_in(self, file: str, text: str) -> list[Account]:
        """Account for each address of a file, and for each hidden value that seems to be a pool, a pin or a range."""
        addresses = addresses_written(text, with_hidden=True)
        return [self.account(written, file) for written in addresses if written.span or meaning_of(written) in CLAIMS]

    def account(self, written: WrittenAddress, file: str, is_old: bool = False) -> Account:
        usage = self.before if is_old else self.after
        if written.is_comment or is_documentation_or_sample(PurePosixPath(file).name):
            return Account(written, "refers")
        if usage.is_judged(written, file):
            return Account(written, "judged")
        meaning, sample = meaning_of(written), "" if usage.is_applied(file) else self._sample_sort(file)
        if written.span and written.key in usage.unset_variables and not sample:
            return Account(written, "unknown", meaning, self._touch(written.span, file, is_old), is_wanted=True)
        if meaning in CLAIMS and _COMPOSE_FILE.fullmatch(PurePosixPath(file).name):
            meaning = "unclear"
        # An installer's reader knows which of its keys claim an address.
        is_harmless = meaning == "unclear" and (sample == "doubtful" or usage.is_installers(file))
        if meaning == "refers" or is_harmless or sample in ("fixture", "retired"):
            return Account(written, "refers")
        class_: Class = "refers" if meaning == "host" else "unknown"
        return Account(written, class_, meaning, self._touch(written.span, file, is_old) if written.span else None)

    def may_be_a_moved_pin(self, before: Account, after: Account, file: str) -> bool:
        """Return whether a key such as `host` seems to be a pin that moves onto an address that is already pinned.

        A reference would name an address that something has. If the old value lay in a pool and nothing else was known
        to have it, the key is probably a pin.
        """
        if not (before.meaning == after.meaning == "host" and before.touch and after.written.span):
            return False
        was_free = before.touch.claim.use == "load-balancers" and before.touch.claim.role == "pool"
        holder = self._touch(after.written.span, file, is_old=True)
        return was_free and holder is not None and holder.claim.role == "pin"
