"""Models the fields of Flux's objects that decide what a cluster receives. `tools/fields.py` explains `HARMLESS`."""

from typing import Any

from msgspec import field

from webhook.model.meta import Meta, Model

REMOTE = "kubeConfig "  # a remote cluster is named by this prefix and the name of its kubeconfig Secret


class SourceRef(Model, frozen=True):
    HARMLESS = "apiVersion"

    kind: str = ""
    name: str = ""
    namespace: str = ""
    alias: str = ""  # in an ArtifactGenerator


class GitRef(Model, frozen=True):
    branch: str = ""
    tag: str = ""
    semver: str = ""
    commit: str = ""
    name: str = ""

    @property
    def revision(self) -> str:
        return self.commit or self.name.removeprefix("refs/heads/") or self.semver or self.tag or self.branch


class GitRepositorySpec(Model, frozen=True):
    HARMLESS = "interval timeout secretRef proxySecretRef provider serviceAccountName verify gitImplementation"

    url: str = ""
    ref: GitRef = GitRef()
    ignore: str = ""
    sparse_checkout: list[str] = []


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
    """A reference to a ConfigMap or a Secret that holds substitution variables or Helm values."""

    kind: str = ""
    name: str = ""
    optional: bool = False
    values_key: str = "values.yaml"
    target_path: str = ""
    literal: bool = False


class PostBuild(Model, frozen=True):
    substitute: dict[str, Any] = {}
    substitute_from: list[DataRef] = []
    substitute_strategy: str = ""


class Marks(Model, frozen=True):
    labels: dict[str, Any] = {}
    annotations: dict[str, Any] = {}


class KustomizationSpec(Model, frozen=True):
    HARMLESS = (
        "interval retryInterval timeout wait dependsOn healthChecks healthCheckExprs images serviceAccountName "
        "decryption buildMetadata validation"
    )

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
    HARMLESS = "interval reconcileStrategy verify suspend"

    chart: str = ""
    source_ref: SourceRef = SourceRef()
    values_files: list[str] = []
    values_file: str = ""  # the older form
    ignore_missing_values_files: bool = False
    version: Any = ""  # YAML may read it as a number


class Chart(Model, frozen=True):
    HARMLESS = "metadata"

    spec: ChartSpec = ChartSpec()


class Patches(Model, frozen=True):
    HARMLESS = "images"

    patches: list[Any] = []


class PostRenderer(Model, frozen=True):
    kustomize: Patches = Patches()


class Remediation(Model, frozen=True):
    HARMLESS = "retries ignoreTestFailures remediateLastFailure"


class Action(Model, frozen=True):
    """How Helm installs, upgrades, rolls back or uninstalls."""

    HARMLESS = (
        "timeout createNamespace crds skipCRDs cleanupOnFail disableWait disableWaitForJobs disableSchemaValidation "
        "disableOpenAPIValidation keepHistory strategy recreate serverSideApply"
    )

    remediation: Remediation = Remediation()


class HelmReleaseSpec(Model, frozen=True):
    HARMLESS = (
        "interval timeout dependsOn maxHistory serviceAccountName persistentClient driftDetection test "
        "healthCheckExprs waitStrategy"
    )

    chart: Chart = Chart()
    chart_ref: SourceRef = SourceRef()
    release_name: str = ""
    target_namespace: str = ""
    storage_namespace: str = ""
    install: Action = Action()
    upgrade: Action = Action()
    rollback: Action = Action()
    uninstall: Action = Action()
    values: dict[str, Any] = {}
    values_from: list[DataRef] = []
    post_renderers: list[PostRenderer] = []
    kube_config: dict[str, Any] | None = None
    suspend: bool = False


class HelmRelease(Model, frozen=True):
    metadata: Meta = Meta()
    spec: HelmReleaseSpec = HelmReleaseSpec()
