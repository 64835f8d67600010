"""What a source is, and what reading one gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from webhook.engine.finding import Reference
from webhook.files.discover import excluded
from webhook.files.documents import Document
from webhook.gitops.stakes import Stake, beyond_literal_pins, stake_of
from webhook.gitops.tree import Tree
from webhook.model.errors import UserError
from webhook.model.kinds import Kind

if TYPE_CHECKING:
    from webhook.gitops.manifest import Manifest
    from webhook.gitops.sources.envsubst import Variables

SourceType = Literal["plain", "kustomize", "helm", "flux", "argocd", "render"]
IN_CLUSTER = "in-cluster"  # Argo CD's name for the cluster that it runs in


class Options(Struct, frozen=True):
    """What the command line and the config say about reading sources."""

    judged: frozenset[Kind]  # the kinds that are read from manifests
    exclude: Sequence[str] = ()
    namespace: str = ""  # for manifests without one; empty if it is not known
    variables: Mapping[str, str] = {}
    values: Sequence[str] = ()
    kustomize_options: Sequence[str] = ()
    render: str = ""
    has_base: bool = False
    cluster: str = ""  # its name in the config
    not_manifests: Sequence[str] = ()  # state files and the other revision, which may lie among the manifests
    live_config_map: Callable[[str, str], dict[str, str] | None] = lambda namespace, name: None
    # What kustomize and helm answered, by a digest of all that they were given. The revisions share it.
    builds: dict[bytes, str | UserError] = {}


class Reading(Struct, frozen=True):
    """One revision, and how to read it."""

    tree: Tree
    options: Options

    def excludes(self, path: Path, below: Path) -> bool:
        """Whether `--exclude` names the path, or a folder that leads to it from `below`."""
        if not self.options.exclude:
            return False
        steps = [path, *(folder for folder in path.parents if not below.is_relative_to(folder))]
        return any(excluded(self.tree.shown(step), self.options.exclude) for step in steps)


class Output(Struct, frozen=True):
    """YAML or JSON that a source gives."""

    name: str  # of the file; for a tool's output, of the kustomization or the chart
    read: Callable[[], str]
    # For a tool's output: from a document, and an object in it, to the file that it was written in.
    origin: Callable[[str, Any], Path | None] | None = None
    namespace: str = ""  # replaces that of every object
    # What the cluster would receive is not known. It may serve to tell what is defined, and for nothing else.
    unrendered: bool = False


class Rendering(Struct):
    """The result of rendering a source, as far as that was possible."""

    outputs: list[Output] = []
    inputs: set[Path] = set()  # the files and folders that it accounts for, so that they are not read by themselves
    problem: str | None = None  # what was left out, why, and the way out
    stake: Stake = ()  # of what was left out
    failed: bool = False  # if not, at least the objects in local files are all there
    # Of a chart that was not rendered: its values files and `--set` flags, where it goes, and the file to point at.
    values: list[str] = []
    values_namespace: str = ""
    values_file: str = ""
    fault: str = ""  # why it does not build, if it would not with the network, its plugins and the tool either


class App(Struct, frozen=True):
    """A Flux Kustomization or HelmRelease, or an Argo CD Application: what applies a source, and prunes it."""

    reference: Reference
    file: str
    line: int
    marks: Mapping[str, str]  # its labels and annotations, which may keep it from being pruned itself
    prunes: bool  # what leaves its source
    cascades: bool  # when it is deleted, its objects are too
    suspended: bool = False
    sync_options: Sequence[str] = ()  # Argo CD's, for objects that have none of their own
    prunes_to_nothing: bool = True
    forces: bool = False  # it recreates an object whose immutable field changes

    @property
    def title(self) -> str:
        return f"{self.reference.kind} {str(self.reference).partition('/')[2]}"


class Found(Struct, frozen=True):
    """An object that names sources, as the cluster receives it."""

    data: dict[str, Any]
    namespace: str
    file: str
    line: int


class Source(Struct, eq=False):
    """A file, a kustomization, a chart or a folder, with the settings under which it reaches a cluster."""

    type: SourceType
    name: str
    render: Callable[[], Rendering]
    app: App | None = None  # None if nothing that was read reaches it
    parent: "Source | None" = None  # the source that has its app
    folder: Path | None = None
    entry: str = ""  # of a plain file: the PATH that it is in
    key: str = ""  # without an app, what it is called in both revisions
    namespace: str = ""  # for objects without one
    destination: str = ""  # the cluster, if its app or an app above names one
    variables: "Variables | None" = None
    templated: bool = False  # something that ipwarden cannot run may still fill in its placeholders
    generators: str = ""  # of an ApplicationSet. They decide which folders are applied
    strict: bool = False  # any broken document is an error, whatever its kind

    # The rest is set when it is read.
    rendering: Rendering = None  # type: ignore[assignment]
    manifests: "list[Manifest]" = []
    apps: list[Found] = []
    references: list[Document] = []  # ConfigMaps and the like, which an app may refer to
    namespaces: list[str] = []  # those that it defines
    suspects: list[Document] = []  # documents that may be damaged ranges
    documents: int = 0
    skipped: int = 0
    error: UserError | None = None  # raised only if the source turns out to count

    def lineage(self) -> "Iterator[Source]":
        """Itself, and the sources above it."""
        source: Source | None = self
        while source:
            yield source
            source = source.parent

    @property
    def title(self) -> str:
        return f"{self.app.title} ({self.name})" if self.app else self.name


def unrendered(problem: str, stake: Stake = ()) -> Callable[[], Rendering]:
    """For a source of which nothing can be read."""
    return lambda: Rendering(problem=problem, stake=stake, failed=True)


def unrendered_chart(problem: str, stake: Stake, values: list[str], namespace: str) -> Callable[[], Rendering]:
    """Its literal pins are judged from its values, so only the rest of them is at stake."""
    stake += beyond_literal_pins(stake_of(text.replace("\\n", "\n") for text in values))
    return lambda: Rendering(problem=problem, stake=stake, failed=True, values=values, values_namespace=namespace)
