"""Define the settings and the caches with which one revision of a repository is read."""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct, field

from webhook.model.config import Cluster
from webhook.model.errors import UserError
from webhook.model.kind import Kind
from webhook.repository.changes import ChangedFiles
from webhook.repository.tree import Tree
from webhook.repository.unit import Applier, Rendering


class Vocabulary(Struct, frozen=True):
    """The kinds and words that the later stages look for in documents. The parser skips every other document."""

    judged: frozenset[Kind]  # the kinds that rules judge
    declaring: tuple[str, ...]  # a document of any other kind is read too if it has one of these lower-case words
    # Whether a document, in a file with that path, configures an installer.
    is_installers: Callable[[PurePosixPath, Any], bool]
    charts: Mapping[str, str]  # the charts whose values are understood, each with the field that has its pools
    applier_kinds: Mapping[str, str]  # the kinds of the delivery tools' own objects, each with its API group
    reference_kinds: frozenset[str]  # the kinds that those objects may refer to
    tool_words: tuple[str, ...]  # text without any of these words cannot apply a further unit


class Options(Struct, frozen=True):
    """The settings from the command line and the config that affect how a repository is read."""

    vocabulary: Vocabulary
    # Takes a path's name in a report. An excluded path is left out even if another file refers to it.
    is_excluded: Callable[[str], bool] | None = None
    namespace: str = ""  # for manifests without one; empty if it is not known
    variables: Mapping[str, str] = {}
    values: Sequence[str] = ()
    kustomize_options: Sequence[str] = ()
    render: str = ""
    has_base: bool = False
    offline: bool = False
    allowed_hosts: Container[str] | None = None  # the hosts that kustomize may contact; None allows any
    cluster: str = ""  # the name in the config of the cluster that is being read
    clusters: Sequence[Cluster] = ()  # all the clusters in the config
    not_manifests: Sequence[str] = ()  # state files and the other revision, which may lie among the manifests
    # This says whether to skip a file or folder in the PATHs. Unlike an excluded one, it is still read if another file
    # refers to it.
    is_passed_over: Callable[[str], bool] | None = None
    live_config_map: Callable[[str, str], dict[str, str] | None] = lambda namespace, name: None
    # This caches the output of kustomize and helm, by a digest of all their input. Both revisions share it.
    builds: dict[bytes, str | UserError] = {}
    changed: ChangedFiles | None = None  # None unless the base is a git revision
    # These are the texts of the kustomizations that were not built at the base. If there are none, all are built.
    skipped_at_base: Container[str] | None = None


class Included(Struct, frozen=True):
    """The files and folders that a kustomization includes."""

    paths: frozenset[Path]  # all the files and folders
    bases: frozenset[Path]  # of those, the kustomizations that are not components
    watched: frozenset[Path] | None  # every path that these lists depend on, or None if they are not all known


class Reading(Struct, frozen=True):
    """One revision, with the options and the caches for reading it."""

    tree: Tree
    options: Options
    base: "Reading | None" = None  # the revision before this one, whose renderings are reused where nothing has changed
    referred: set[str] = set()  # the names of the ConfigMaps and Secrets that delivery tools' objects have asked for
    ignorers: dict[object, Callable[[Path], bool]] = {}
    renderings: dict[str, Rendering] = {}  # keyed by all the settings that went into the rendering
    included: dict[str, Included] = {}  # by the folder of each kustomization
    # These are the objects that each generator, such as an ApplicationSet, has made. They are keyed by the generator's
    # name and then by where it is applied from.
    generated: dict[str, dict[str, tuple[Applier, ...]]] = {}
    destinations: dict[str, str] = {}  # the cluster that each name or server in a link was found to stand for
    parsed: dict[object, Any] = {}  # the delivery tools' cache for their own parsed files
    spent: Counter[str] = field(default_factory=Counter)  # how much of each size limit has been used

    def excludes(self, path: Path, below: Path) -> bool:
        """Return whether the user has excluded the path, or a folder on the way to it from `below`."""
        is_excluded = self.options.is_excluded
        if is_excluded is None:
            return False
        steps = [path, *(folder for folder in path.parents if not below.is_relative_to(folder))]
        return any(is_excluded(self.tree.display_name(step)) for step in steps)
