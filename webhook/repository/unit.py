"""Defines units, which are applied as one, the links that apply them, and the result of rendering a unit."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from webhook.engine.finding import Reference
from webhook.repository.gaps import Cause, Fingerprint, Gap

Marks = Mapping[str, str]  # an object's labels and annotations together, as delivery tools read them
UpdatePolicy = Literal["always", "only-creates", "never"]


class Output(Struct, frozen=True):
    """YAML or JSON that a unit gives: a program's `text`, or the file at `path`."""

    name: str  # the file's name; for a program's output, the name of the kustomization or the chart
    text: str = ""
    path: str = ""
    # For a program's output: from a document's text and an object in it, to the file that the object was written in.
    origin: Callable[[str, Any], Path | None] | None = None
    namespace: str = ""  # if set, it replaces the namespace of every object
    # What the cluster would receive is not known. The output shows which objects are defined, and nothing more.
    unrendered: bool = False
    is_template: bool = False  # only the literal fields of an installer's documents are read from it
    is_repeated: bool = False  # the other revision has the same text, so it is worth parsing only once


class Values(Struct, frozen=True):
    """The values that are given to a chart which could not be rendered."""

    layers: Sequence[str]  # values files and `--set` flags; a later one wins
    namespace: str = ""
    charts: Mapping[str, str] = {}  # the name of each chart that they are for, and the key under which it has its own
    files: Sequence[Path] = ()  # where they are written, as far as that is known
    variant: str = ""  # the values file that sets it apart, if nothing says whether that file is used
    is_whole: bool = True  # every layer of values could be read
    version: str = ""  # of a remote chart, as it is written; it may be a range


class Skipped(Struct, frozen=True):
    """A kustomization that was not built, because its files show that it cannot bear on an address."""

    text: str  # the text of all its files
    objects: int
    renames: bool


class Applier(Struct, frozen=True):
    """A delivery tool's own object, such as a Flux Kustomization, as the cluster receives it."""

    data: dict[str, Any]
    namespace: str
    file: str
    line: int
    path: Path | None = None  # the path of that file, if it is in the checkout
    made_from: tuple[Path, ...] = ()  # the other files that its parameters are written in

    @property
    def reference(self) -> Reference:
        name = str(self.data.get("metadata", {}).get("name", ""))
        return Reference(self.data["apiVersion"], self.data["kind"], self.namespace or None, name)


class Rendering(Struct, frozen=True):
    """The result of rendering a unit, as far as that was possible."""

    outputs: Sequence[Output] = ()
    inputs: frozenset[Path] = frozenset()  # the files and folders that it accounts for, which are not read alone
    gaps: tuple[Gap, ...] = ()
    values: tuple[Values, ...] = ()
    skipped: Skipped | None = None
    appliers: tuple[Applier, ...] = ()  # those that it generates, as an ApplicationSet generates Applications
    # Every path that it depends on, whether or not that exists. None if they are not all known.
    watched: frozenset[Path] | None = None


class Variables(Struct, frozen=True):
    """The values of `${NAME}` in a unit's manifests."""

    values: dict[str, str] = {}
    encrypted: dict[str, str] = {}  # their ciphertexts, by which to tell that one has changed
    missing: tuple[str, ...] = ()  # ConfigMaps and Secrets that were not found, and may set any other variable
    files: Sequence[Path] = ()  # the files that may define the ConfigMaps and Secrets that were found
    secret: frozenset[str] = frozenset()  # the names of the variables that come from a Secret
    opt_out: re.Pattern[str] | None = None  # a document that matches this is applied as it is written

    def fingerprint_for(self, text: str) -> tuple[str, ...]:
        """Return what the unresolved variables in some text depend on. If that changes, they may have changed."""
        if "${" not in text:
            return ()
        names = set(re.findall(r"\$\{#?(\w+)", text))
        return (*self.missing, *(value for name, value in self.encrypted.items() if name in names))


class Lifecycle(Struct, frozen=True):
    """How a tool updates and deletes the objects that it has applied."""

    # From an object's marks, and whether the link itself is being deleted, to the mark that keeps the object, if any.
    keeps: Callable[[Marks, bool], str] = lambda marks, is_link_deleted: ""
    keep_advice: str = ""  # the annotation to suggest for that
    # The objects are a Helm release. An uninstall reads their marks from the manifests, and not from the cluster.
    is_release: bool = False
    hook_keys: tuple[str, ...] = ()  # the annotations that make an object a hook
    deletes_hook: Callable[[Marks], bool] = lambda annotations: False  # whether such a hook is certain to be deleted
    recreates_at_each_sync: "Callable[[Link, Marks], bool]" = lambda link, marks: False
    update_policy: Callable[[Marks], UpdatePolicy] = lambda marks: "always"
    # With the arguments of `keeps`: why it is not certain that the tool deletes an object that it seems to.
    doubt: "Callable[[Link, Marks, bool], str]" = lambda link, marks, is_link_deleted: ""
    empty_advice: str = ""  # what to do if the tool refuses to prune all that a link has
    pauses: Callable[[Marks], str] = lambda marks: ""  # the mark of a live object that makes the tool leave it alone
    sync_timing: str = ""  # a sentence on when the tool undoes an edit by hand, unless it does so at every interval


class Link(Struct, frozen=True):
    """A delivery tool's object that applies a unit, with the destination and the settings that it gives it."""

    reference: Reference
    file: str
    line: int
    marks: Marks  # the object's own, which may keep it from being pruned itself
    prunes: bool  # it deletes the objects that leave its unit
    cascades: bool  # when it is deleted, its objects are too
    parent: "Unit | None" = None  # the unit that has the object; None if that is the very unit that it applies
    destination: str = ""  # the cluster, if this link or one above it names another than the one the tool runs in
    variables: Variables | None = None
    is_guess: bool = False  # nothing says that the unit goes to this destination, but its neighbours do
    suspended: bool = False
    options: Sequence[str] = ()  # the tool's own options, which its Lifecycle reads
    prunes_to_nothing: bool = True
    forces: bool = False  # it recreates an object whose immutable field changes
    release: tuple[str, ...] = ()  # a Helm release's name, namespace and storage namespace. A change uninstalls it
    unknown: Mapping[str, str] = {}  # the fields that ipwarden does not follow and that may matter, with their values
    files: Sequence[Path] = ()  # the files of the objects from which it takes inputs
    input_addresses: frozenset[str] = frozenset()  # the addresses in the inputs that fill its templates

    @property
    def title(self) -> str:
        return f"{self.reference.kind} {str(self.reference).partition('/')[2]}"


class Unit(Struct, frozen=True, eq=False):
    """Something that is applied as one: a file, a kustomization, a release or a folder."""

    type: str  # what renders it, as the JSON report names that: plain, kustomize, helm, render, or a delivery tool
    name: str
    render: Callable[[], Rendering]
    lifecycle: Lifecycle
    link: Link | None = None  # None if nothing that was read applies it
    folder: Path | None = None
    key: str = ""  # without a link, its path as both revisions know it
    namespace: str = ""  # the default for objects that name no namespace
    given_variables: Variables | None = None  # from the command line or the config, for a unit without a link
    templated: bool = False  # something that ipwarden cannot run may still fill in its placeholders
    strict: bool = False  # any broken document is an error, whatever its kind
    installed_in: str = ""  # for a chart without a link, the cluster whose values file it is rendered with
    places: Mapping[str, tuple[str, int]] = {}  # the file and the line of each address whose tool knows them

    @property
    def parent(self) -> "Unit | None":
        return self.link.parent if self.link else None

    @property
    def destination(self) -> str:
        return self.link.destination if self.link else self.installed_in

    @property
    def variables(self) -> Variables | None:
        return self.link.variables if self.link else self.given_variables

    def lineage(self) -> "Iterator[Unit]":
        """Yield this unit, and then each unit above it in the chain of links."""
        unit: Unit | None = self
        while unit:
            yield unit
            unit = unit.parent

    def own_file_above(self, key: str) -> "Unit | None":
        """Return the delivery tool's own file that applies this unit, if a path is in or below that file's folder."""
        root = self.parent
        is_own_file = root is not None and root.link is None and root.folder is None and root.type == self.type
        return root if root and is_own_file and Path(key).is_relative_to(Path(root.key).parent) else None

    def has_file(self, name: str) -> bool:
        return self.folder is not None and (self.folder / name).exists()

    @property
    def title(self) -> str:
        return f"{self.link.title} ({self.name})" if self.link else self.name

    @property
    def identity(self) -> object:
        """A value by which the same unit is recognised in the other revision."""
        return (str(self.link.reference), self.destination) if self.link else self.key


def unrendered(cause: Cause, why: str, fingerprint: Fingerprint = ()) -> Rendering:
    """Return the rendering of a unit of which nothing can be read."""
    return Rendering(gaps=(Gap(cause, why, fingerprint),))
