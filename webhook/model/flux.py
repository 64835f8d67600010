"""Flux's objects, as far as they decide what a cluster receives."""

from typing import Any

from msgspec import field

from webhook.model.meta import Meta, Model

REMOTE = "kubeConfig "  # with the name of its Secret, what a cluster is called that Flux reaches from another


class SourceRef(Model, frozen=True):
    kind: str = ""
    name: str = ""
    namespace: str = ""
    alias: str = ""  # in an ArtifactGenerator


class GitRef(Model, frozen=True):
    branch: str = ""
    tag: str = ""
    semver: str = ""
    commit: str = ""

    @property
    def revision(self) -> str:
        return self.commit or self.semver or self.tag or self.branch


class GitRepositorySpec(Model, frozen=True):
    url: str = ""
    ref: GitRef = GitRef()
    ignore: str = ""


class Copy(Model, frozen=True):
    origin: str = field(default="", name="from")
    to: str = ""


class Artifact(Model, frozen=True):
    name: str = ""
    copy: list[Copy] = []


class ArtifactGeneratorSpec(Model, frozen=True):
    sources: list[SourceRef] = []
    artifacts: list[Artifact] = []


class DataRef(Model, frozen=True):
    """A ConfigMap or a Secret, of variables or of values."""

    kind: str = ""
    name: str = ""
    optional: bool = False
    values_key: str = "values.yaml"
    target_path: str = ""


class PostBuild(Model, frozen=True):
    substitute: dict[str, Any] = {}
    substitute_from: list[DataRef] = []
    substitute_strategy: str = ""


class Marks(Model, frozen=True):
    labels: dict[str, Any] = {}
    annotations: dict[str, Any] = {}


class KustomizationSpec(Model, frozen=True):
    source_ref: SourceRef = SourceRef()
    path: str = "."
    target_namespace: str = ""
    name_prefix: str = ""
    name_suffix: str = ""
    patches: list[Any] = []
    components: list[str] = []
    ignore_missing_components: bool = False
    common_metadata: Marks | None = None
    post_build: PostBuild | None = None
    kube_config: dict[str, Any] | None = None
    prune: bool = False
    deletion_policy: str = "MirrorPrune"
    suspend: bool = False
    force: bool = False


class Kustomization(Model, frozen=True):
    metadata: Meta = Meta()
    spec: KustomizationSpec = KustomizationSpec()


class ChartSpec(Model, frozen=True):
    chart: str = ""
    source_ref: SourceRef = SourceRef()
    values_files: list[str] = []


class Chart(Model, frozen=True):
    spec: ChartSpec = ChartSpec()


class PostRenderer(Model, frozen=True):
    kustomize: dict[str, Any] = {}


class HelmReleaseSpec(Model, frozen=True):
    chart: Chart = Chart()
    chart_ref: SourceRef = SourceRef()
    release_name: str = ""
    target_namespace: str = ""
    values: dict[str, Any] = {}
    values_from: list[DataRef] = []
    post_renderers: list[PostRenderer] = []
    kube_config: dict[str, Any] | None = None
    suspend: bool = False


class HelmRelease(Model, frozen=True):
    metadata: Meta = Meta()
    spec: HelmReleaseSpec = HelmReleaseSpec()
