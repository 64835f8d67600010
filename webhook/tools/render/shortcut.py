"""Decides from a kustomization's files whether kustomize has to be run on it.

Most kustomizations are an application without a Service of its own, or just list some files. Building them would be
most of the time of a run.
"""

import json
import re
from typing import Annotated, Any, Literal

import msgspec

from webhook.files.builder import Malformed
from webhook.files.documents import Document, documents, shared_documents
from webhook.files.items import folded
from webhook.files.text import read_text
from webhook.model.errors import UserError
from webhook.repository.gaps import WORDS, fingerprint_of, mentions, resembles_range
from webhook.repository.judged import judged_kind
from webhook.repository.node_ports import node_ports_written
from webhook.repository.plain import rough_text
from webhook.repository.reading import Reading, Vocabulary
from webhook.repository.unit import Output, Skipped, Variables
from webhook.tools.render.kustomization import Inputs

_CAN_MAKE_ANY_KIND = re.compile(r"allowKindChange|/kind\b|replacements|mergeGateways")
_EXPOSED_TYPE = re.compile(r"(?:type|value)\W{1,6}(?:LoadBalancer|NodePort)\b")
_PIN = re.compile(r"(?i)loadBalancerIP|externalIPs|cni\.cncf\.io|clusterIPs?\W*[:=]")
_DEFINES_DATA = re.compile(r"(?m)^kind:\W+(?:ConfigMap|Secret)\b|configMapGenerator|secretGenerator")
_AS_A_NAME = r"""[\s/"'](?:{})["'\s,}}]"""
_RENAMES = re.compile(r"namePrefix|nameSuffix|allowNameChange|/metadata/name")
_HAS_CONTENT = re.compile(r"(?m)^[ \t-]*[^\s#-]")
# kustomize drops a local config. It also requotes values, which matters to a variable.
_CHANGED_BY_KUSTOMIZE = re.compile(r"config\.kubernetes\.io/|\$\{|\{\{")

_Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Listing(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """A kustomization that does nothing to its objects but set their namespace."""

    api_version: Literal["kustomize.config.k8s.io/v1beta1"] = "kustomize.config.k8s.io/v1beta1"
    kind: Literal["Kustomization"] = "Kustomization"
    metadata: dict[Literal["name", "namespace"], str] = {}
    resources: list[_Name] = []
    bases: list[_Name] = []
    namespace: str = ""
    build_metadata: list[Literal["originAnnotations"]] = []


class _Metadata(msgspec.Struct):
    name: _Name
    namespace: str = ""
    annotations: dict[str, str] = {}  # kustomize turns a value of any other type into a string


class _Head(msgspec.Struct, rename="camel"):
    """The head has the fields that kustomize reads from every object."""

    api_version: _Name
    kind: _Name
    metadata: _Metadata


def _has_only_other_kinds(text: str, vocabulary: Vocabulary) -> bool:
    judged = {"namespace", *(kind.name.lower() for kind in vocabulary.judged if not kind.only_named)}
    try:
        written = [document for document in documents(text, "") if re.search(r"(?m)^\s*[^\s#-]", document.text)]
    except UserError:
        return False
    for document in written:
        kind = document.evident_kind
        if not kind or folded(kind) in judged or kind.endswith("List") or resembles_range(document.text, kind):
            return False
    return True


def _bears_on_an_address(text: str, vocabulary: Vocabulary) -> bool:
    if _CAN_MAKE_ANY_KIND.search(text) or any(word in text for word in vocabulary.tool_words):
        return True
    if mentions(text, (*(kind.only_named for kind in vocabulary.judged if kind.only_named), *vocabulary.declaring)):
        return True
    if mentions(text, vocabulary.charts) and re.search(_AS_A_NAME.format("|".join(vocabulary.charts)), text):
        return True
    if "odePort" in text and any(node_ports_written(text)):
        return True
    if _EXPOSED_TYPE.search(text):  # even with no pin, it takes an address of a pool or a node port
        return True
    return bool((mentions(text, WORDS) and _PIN.search(text)) or fingerprint_of([text]))


def is_referred_to(skipped: Skipped, reading: Reading) -> bool:
    """Return whether a skipped kustomization may define a ConfigMap or Secret that a delivery tool refers to."""
    may_have_the_name = any(name in skipped.text or skipped.renames for name in reading.referred)
    return may_have_the_name and bool(_DEFINES_DATA.search(skipped.text))


def may_stay_skipped(skipped: Skipped, variables: Variables | None, reading: Reading) -> bool:
    """Return whether a kustomization that is harmless as written is still harmless with these variables filled in."""
    used = [value for name, value in variables.values.items() if "${" + name in skipped.text] if variables else []
    if used and _bears_on_an_address("\n".join([skipped.text, *used]), reading.options.vocabulary):
        return False
    return not is_referred_to(skipped, reading)


def skipped(inputs: Inputs, variables: Variables | None, reading: Reading) -> Skipped | None:
    """Return a summary of a kustomization that need not be built, or None if it must be.

    A kustomization that has changed is always built, because the change may break it.
    """
    if inputs.broken or inputs.needs_more_than_its_files:
        return None
    at_base, vocabulary = reading.options.skipped_at_base, reading.options.vocabulary
    texts = {file: rough_text(file) for file in sorted(inputs.files)}
    text = "\n".join([json.dumps(list(inputs.kustomizations.values())), *texts.values()])
    if at_base is not None:
        is_harmless = text in at_base
    else:
        is_harmless = not _bears_on_an_address(text, vocabulary)
        is_harmless = is_harmless and all(_has_only_other_kinds(texts[file], vocabulary) for file in inputs.resources)
    if not is_harmless:
        return None
    count = sum(len(re.findall(r"(?m)^kind:", texts[file])) for file in inputs.resources)
    summary = Skipped(text, count, bool(_RENAMES.search(text)))
    return summary if may_stay_skipped(summary, variables, reading) else None


def _only_lists(settings: dict[str, Any]) -> bool:
    try:
        msgspec.convert(settings, _Listing)
    except msgspec.ValidationError:
        return False
    return True


def _identity(document: Document, namespace: str, vocabulary: Vocabulary) -> tuple[str, str, str] | None:
    """Return what tells an object from the others. Return None if kustomize might refuse it or change its meaning."""
    try:
        head = msgspec.convert(document.value, _Head)
    except (Malformed, msgspec.ValidationError):
        return None
    if document.duplicates or head.kind.endswith("List") or "items" in document.value:
        return None
    if namespace and head.kind == "Namespace":
        return None
    is_modelled = head.kind in vocabulary.applier_kinds or judged_kind(document.value, vocabulary.judged)
    # A document that is only searched as text must look the same in both revisions, and the other may have to be built.
    if not is_modelled and (fingerprint_of([document.text]) or resembles_range(document.text, head.kind)):
        return None
    is_cluster_scoped = head.kind == "Namespace" or head.kind.startswith("Cluster")
    return head.kind, "" if is_cluster_scoped else namespace or head.metadata.namespace or "default", head.metadata.name


def listed_files(inputs: Inputs, reading: Reading) -> list[Output] | None:
    """Return the files of a kustomization that only lists them and perhaps sets a namespace; else return None.

    It also returns None for the faults that kustomize is known to refuse. There may be others, so this is only for a
    kustomization that has not changed.
    """
    if inputs.broken or inputs.hosts or inputs.includes_twice or reading.options.kustomize_options:
        return None
    if not all(map(_only_lists, inputs.kustomizations.values())):
        return None
    outputs: list[Output] = []
    identities: list[object] = []
    for file, namespace in inputs.resources.items():
        name = reading.tree.display_name(file)
        try:
            text = read_text(str(file), name)
            all_documents = shared_documents(text, name)
        except UserError:
            return None
        if _CHANGED_BY_KUSTOMIZE.search(text):
            return None
        written = (document for document in all_documents if _HAS_CONTENT.search(document.text))
        identities += (_identity(document, namespace, reading.options.vocabulary) for document in written)
        outputs.append(Output(name, path=str(file), namespace=namespace, is_repeated=True))
    return outputs if all(identities) and len(set(identities)) == len(identities) else None
