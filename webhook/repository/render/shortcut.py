"""Telling from a kustomization's files that building it would give nothing that bears on an address.

Most kustomizations are an application without a Service of its own, and building them is most of the time of a run.
"""

import json
import re
from collections.abc import Iterable

from webhook.files.documents import documents
from webhook.files.items import folded
from webhook.model.errors import UserError
from webhook.repository.plain import rough_text
from webhook.repository.render.kustomization import Inputs
from webhook.repository.source import Options, Skipped, Variables
from webhook.repository.unread import WORDS, fingerprint_of, mentions, resembles_range

# What leads to further sources, or can make one kind of another.
_LEADS_ON = re.compile(
    r"kustomize\.toolkit\.fluxcd\.io/v|argoproj\.io/v|GitRepository|ExternalArtifact|ArtifactGenerator|valuesFrom"
    r"|FluxInstance|flux-instance|allowKindChange|/kind\b|replacements|mergeGateways"
)
_PIN = re.compile(r"(?i)loadBalancerIP|externalIPs|cni\.cncf\.io|clusterIPs?\W*[:=]")
_DEFINES_DATA = re.compile(r"(?m)^kind:\W+(?:ConfigMap|Secret)\b|configMapGenerator|secretGenerator")
_AS_A_NAME = r"""[\s/"'](?:{})["'\s,}}]"""
_RENAMES = re.compile(r"namePrefix|nameSuffix|allowNameChange|/metadata/name")


def _has_only_other_kinds(text: str, options: Options) -> bool:
    judged = {"namespace", *(kind.name.lower() for kind in options.judged if not kind.only_named)}
    try:
        found = [each for each in documents(text, "") if re.search(r"(?m)^\s*[^\s#-]", each.text)]
    except UserError:
        return False
    kinds = ((document, document.evident_kind or "") for document in found)
    return all(
        kind and folded(kind) not in judged and not kind.endswith("List") and not resembles_range(document.text, kind)
        for document, kind in kinds
    )


def _bears_on_an_address(text: str, options: Options) -> bool:
    named = (kind.only_named for kind in options.judged if kind.only_named)
    if _LEADS_ON.search(text) or mentions(text, (*named, *options.declaring)):
        return True
    if mentions(text, options.charts) and re.search(_AS_A_NAME.format("|".join(options.charts)), text):
        return True
    return bool((mentions(text, WORDS) and _PIN.search(text)) or fingerprint_of([text]))


def is_referred_to(skipped: Skipped, names: Iterable[str]) -> bool:
    """Whether it may define a ConfigMap or a Secret of one of these names."""
    return any(name in skipped.text or skipped.renames for name in names) and bool(_DEFINES_DATA.search(skipped.text))


def skipped(inputs: Inputs, variables: Variables | None, options: Options) -> Skipped | None:
    """None if it must be built. So must one that has changed, since a change that breaks it fails the run."""
    if inputs.broken or inputs.needs_more_than_its_files:
        return None
    texts = {file: rough_text(file) for file in sorted(inputs.files)}
    text = "\n".join([json.dumps(list(inputs.kustomizations.values())), *texts.values()])
    used = [value for name, value in variables.values.items() if "${" + name in text] if variables else []
    was_skipped = options.skipped_at_base is not None and text in options.skipped_at_base
    if options.skipped_at_base is not None and not was_skipped:
        return None
    if (used or not was_skipped) and _bears_on_an_address("\n".join([text, *used]), options):
        return None
    if not (was_skipped or all(_has_only_other_kinds(texts[file], options) for file in inputs.resources)):
        return None
    count = sum(len(re.findall(r"(?m)^kind:", texts[file])) for file in inputs.resources)
    found = Skipped(text, count, bool(_RENAMES.search(text)))
    return None if is_referred_to(found, options.referred) else found
