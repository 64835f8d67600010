"""Rules for Karmada Works that carry EndpointSlices. To these rules, any other Work appears to have no manifests."""

from webhook.engine.context import Context
from webhook.engine.rule import DENY, WARN, Violation, Violations, change_rule, rule
from webhook.integrations.karmada.imports import (
    DERIVED,
    EXECUTION_SPACE,
    IMPORTED,
    LONGEST_SERVICE,
    cluster_of,
    excess,
    imports,
    slice_keys,
)
from webhook.integrations.karmada.slices import BY_ID, BY_SLICE, DERIVATION
from webhook.model import karmada
from webhook.model.core import Namespace
from webhook.model.discovery import SERVICE_LABEL
from webhook.model.karmada import Work
from webhook.model.meta import Change
from webhook.model.names import LONGEST_NAME
from webhook.model.text import listing, plain, quoted
from webhook.state.state import Read

_RETRIES = "Karmada would retry for ever"


def _label(key: str) -> str:
    return f"metadata.labels[{key}]"


@rule("work-namespace", Work, default=DENY, integration="karmada")
def namespace(work: Work, _: Context) -> Violations:
    """A Work must be in its cluster's execution namespace, `karmada-es-CLUSTER`.

    The imported slices take their names from it.
    """
    if work.service and not cluster_of(work):
        message = f"{quoted(work.namespace)} names no cluster, so {_RETRIES}; use {EXECUTION_SPACE}CLUSTER"
        yield Violation("metadata.namespace", message)


@rule("work-manifest", Work, default=DENY, integration="karmada")
def manifest(work: Work, _: Context) -> Violations:
    """Each manifest is a valid EndpointSlice with a name and a namespace. Karmada stops at the first that is not."""
    for entry in imports(work):
        for field, message in entry.errors:
            yield Violation(
                field, f"{message}, so {_RETRIES} and import no later manifest", (entry.manifest.key, message)
            )


@rule("work-service-name", Work, default=DENY, integration="karmada")
def service_name(work: Work, _: Context) -> Violations:
    """An exported Service's name must have at most 55 characters.

    Karmada adds a prefix to name the derived Service, and the result must fit in a label.
    """
    if len(work.service) > LONGEST_SERVICE:
        message = f"with {len(work.service)} characters, {DERIVED}NAME does not fit a label, so {_RETRIES}"
        yield Violation(
            _label(karmada.SERVICE_NAME),
            f"{message}; export a Service whose name has at most {LONGEST_SERVICE}",
            work.service,
        )


@rule("work-slice-name", Work, default=DENY, integration="karmada")
def slice_name(work: Work, _: Context) -> Violations:
    """An imported slice's name must fit in 253 characters.

    So the names of the cluster and of the original slice may have at most 243 together.
    """
    for field, written, imported, _errors in imports(work):
        if excess(imported):
            message = f"{IMPORTED}CLUSTER-NAME would be over {LONGEST_NAME} characters, so {_RETRIES}"
            yield Violation(
                f"{field}.metadata.name", f"{message}; shorten the name by {excess(imported)}", written.name
            )


@rule("work-slice-clash", Work, default=DENY, reads=(BY_SLICE,), integration="karmada")
def slice_clash(work: Work, ctx: Context) -> Violations:
    """Two manifests that derive one name overwrite each other silently. Cluster `a` with slice `b-c` clashes
    with cluster `a-b` and slice `c`."""
    seen = set()
    for index, key in enumerate(slice_keys(work)):
        field = f"spec.workload.manifests[{index}].metadata.name"
        if key in seen:
            yield Violation(field, f"an earlier manifest also becomes {plain(key)}, and would be lost; remove one", key)
        elif other := next((other for other in ctx.state.iter_found(BY_SLICE, key) if other.key != work.key), None):
            yield Read(Work, other.key)
            message = f"{ctx.mention(other, work)} also derives {plain(key)}, and each would overwrite the other"
            yield Violation(field, f"{message}; rename the slice", (key, other.key))
        seen.add(key)


@rule("work-permanent-id", Work, default=DENY, reads=(BY_ID,), integration="karmada")
def permanent_id(work: Work, ctx: Context) -> Violations:
    """A Work's permanent id must not be copied from another Work, or be empty.

    Karmada cleans up by this id, so deleting such a Work deletes the slices of other Works too. A manifest may leave
    the id out, and Karmada then assigns one.
    """
    field = _label(karmada.PERMANENT_ID)
    if work.service and work.permanent_id:
        for other in ctx.state.iter_found(BY_ID, f"#{work.permanent_id}"):
            if other.key != work.key:
                yield Read(Work, other.key)
                message = f"{ctx.mention(other, work)} has this id too, so deleting either deletes the slices of both"
                yield Violation(field, f"{message}; leave the label out", work.permanent_id)
                return
    elif work.service and ctx.entry_point != "check":
        yield Violation(field, "with no id, its clean-up deletes other Works' slices; check that karmada-webhook runs")


@rule("work-labels-disagree", Work, default=DENY, integration="karmada")
def labels_disagree(work: Work, _: Context) -> Violations:
    """Each manifest must belong to the Service and the namespace that the Work's labels name.

    Otherwise its endpoints are given to another Service.
    """
    for field, written, *_rest in imports(work):
        pairs = {
            "metadata.namespace": (written.namespace, karmada.SERVICE_NAMESPACE),
            _label(SERVICE_LABEL): (written.metadata.labels.get(SERVICE_LABEL, ""), karmada.SERVICE_NAME),
        }
        for path, (value, label) in pairs.items():
            if value and (labelled := work.metadata.labels.get(label, value)) != value:
                message = f"{quoted(value)} is not the Work's {label}, {quoted(labelled)}"
                yield Violation(
                    f"{field}.{path}", f"{message}, so another Service would get these endpoints", (value, labelled)
                )


@change_rule("work-address-type", Work, default=DENY, on=("UPDATE",), integration="karmada")
def address_type(change: Change[Work], _: Context) -> Violations:
    """A slice's `addressType` cannot be changed, so Karmada's update of the imported one fails for ever."""
    before = {entry.slice.key: entry.slice.address_type for entry in imports(change.versions[0]) if not entry.errors}
    for field, _written, imported, errors in imports(change.subject):
        if not errors and (was := before.get(imported.key, imported.address_type)) != imported.address_type:
            message = f"{imported.title} is {was}, which cannot be changed, so {_RETRIES}; use a new name"
            yield Violation(f"{field}.addressType", message)


@change_rule("work-label-removed", Work, default=DENY, on=("UPDATE",), integration="karmada")
def label_removed(change: Change[Work], ctx: Context) -> Violations:
    """Karmada ignores a Work that loses both name labels, so its slices leak and its finalizer stays for ever.
    ipwarden's own controller does clean up, and with that enabled this rule is silent."""
    old, new = change.versions
    ignored = not new.service and not new.metadata.labels.get(karmada.MULTICLUSTER_NAME)
    is_stuck = karmada.FINALIZER in new.metadata.finalizers and DERIVATION.name not in ctx.config.controllers
    if old.service and ignored and is_stuck:
        yield Violation(
            _label(karmada.SERVICE_NAME),
            f"without the label {karmada.SERVICE_NAME}, Karmada would leave this Work's slices and finalizer "
            "for ever; delete the Work instead",
        )


@change_rule("work-manifest-removed", Work, default=WARN, on=("UPDATE",), integration="karmada")
def manifest_removed(change: Change[Work], ctx: Context) -> Violations:
    """Karmada keeps the slice of a removed or renamed manifest until the Work goes. ipwarden's own controller
    deletes it, and with that enabled this rule is silent."""
    old, new = change.versions
    removed = sorted(set(slice_keys(old)) - set(slice_keys(new)))
    if removed and new.service and DERIVATION.name not in ctx.config.controllers:
        message = f"Karmada will go on serving EndpointSlice {listing(map(plain, removed))}; delete that too"
        yield Violation("spec.workload.manifests", message)


@rule("work-finalizer", Work, default=WARN, integration="karmada")
def finalizer(work: Work, _: Context) -> Violations:
    """Without its finalizer, a Work can go before Karmada has removed its slices."""
    if work.service and not work.terminating and karmada.FINALIZER not in work.metadata.finalizers:
        yield Violation("metadata.finalizers", f"its slices can outlive it; add the finalizer {karmada.FINALIZER}")


@rule("work-target-namespace", Work, default=WARN, reads=(Namespace,), integration="karmada")
def target_namespace(work: Work, ctx: Context) -> Violations:
    """A slice cannot be imported until its namespace exists on Karmada's control plane."""
    for field, written, *_ in imports(work):
        if written.namespace and ctx.state.get(Namespace, written.namespace) is None:
            yield Read(Namespace, written.namespace)
            message = f"there is no namespace {quoted(written.namespace)}, so the import would fail; create it"
            yield Violation(f"{field}.metadata.namespace", message, written.namespace)


@rule("work-dispatched", Work, default=WARN, integration="karmada")
def dispatched(work: Work, _: Context) -> Violations:
    """A Work that reports slices must not be dispatched, or they are sent back to the member cluster."""
    suspended = work.spec.suspend_dispatching or work.metadata.labels.get(karmada.INSTRUCTION) == "suppressed"
    if work.service and not suspended:
        yield Violation(
            "spec.suspendDispatching",
            "its slices would be sent back to the member cluster; set this to true (in Karmada v1.10, the label "
            f"{karmada.INSTRUCTION}=suppressed)",
        )
