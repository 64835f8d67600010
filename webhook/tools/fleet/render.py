"""Render a Fleet bundle: its chart, its kustomization, both in that order, or else its plain manifests."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

from msgspec.structs import replace

from webhook.files.discover import CHART, SUFFIXES
from webhook.model.shape import value_at
from webhook.repository.gaps import Cause, Fingerprint, Gap, addresses_in, fingerprint_of
from webhook.repository.plain import fingerprint_of_values, mappings_in, rough_text, yaml_documents
from webhook.repository.programs import ToolError
from webhook.repository.reading import Reading
from webhook.repository.unit import Output, Rendering, Values
from webhook.tools.fleet import raw
from webhook.tools.fleet.bundles import Bundle
from webhook.tools.fleet.options import Deployment
from webhook.tools.references import REMOTE_CHART
from webhook.tools.render import helm, kustomize, reuse
from webhook.tools.render.build import fault_in
from webhook.tools.render.kustomization import Inputs, entries

_CHARTS_OUTPUT = "fleet-manifests.yaml"  # the name under which a kustomization lists the chart's output
_NEEDS_A_POOL = re.compile(r"type\W+LoadBalancer|kind\W+\w+(?:Advertisement|AnnouncementPolicy)")


def _folder_with(name: str, folder: str, bundle: Bundle) -> Path | None:
    file = bundle.files.get(os.path.normpath(f"./{folder}/{name}"))
    return file.parent if file else None


def _chart(bundle: Bundle, deployment: Deployment, reading: Reading) -> Rendering | None:
    values = [text.encode() for text in deployment.values]
    files = [*filter(None, [bundle.file]), *deployment.values_files]
    release = helm.Release(
        deployment.release, deployment.default_namespace, values, deployment.flags, deployment.unknown, files
    )
    folder = None if deployment.repo else _folder_with(CHART, deployment.chart, bundle)
    if not (folder or deployment.repo) and deployment.chart.startswith("."):
        shared = reading.tree.real(bundle.folder / deployment.chart)  # a chart that several bundles use
        folder = shared if shared and (shared / CHART).is_file() else None
    if folder:
        return helm.render(reading.tree.resolved(str(folder)), release, reading)
    if name := deployment.chart or deployment.repo:
        return REMOTE_CHART.rendering((), release.given_to(name))
    return None


def _inputs(bundle: Bundle, folder: Path, reading: Reading, local_only: bool = False) -> Inputs:
    """Return the inputs of a bundle's kustomization. In Fleet, kustomize sees only the bundle's own files."""
    settings = kustomize.settings_of(folder, reading)
    if settings is not None and _CHARTS_OUTPUT in entries(settings, "resources"):
        settings = settings | {"resources": [name for name in settings["resources"] if name != _CHARTS_OUTPUT]}
    present = {path for file in bundle.files.values() for path in (file, *file.parents)}
    inputs = kustomize.inputs_of(folder, settings, reading, lambda path: path not in present)
    return inputs.local_part() if local_only else inputs


def _patches(inputs: Inputs) -> Iterator[Any]:
    for text in inputs.settings_texts():
        for document in yaml_documents(text):
            is_inline = isinstance(document, dict) and isinstance(document.get("patch"), str)
            yield from yaml_documents(document["patch"]) if is_inline else [document]


def _after_unrendered_chart(chart: Rendering, inputs: Inputs, namespace: str, reading: Reading) -> Rendering:
    """Render the kustomization that follows a chart which could not be rendered.

    The kustomization's own resources are built. A pin in a patch for one of the chart's Services is treated like a pin
    in the chart's values.
    """
    inputs.left_out["chart", "of the bundle"] = ""
    outputs, gaps = [], list(chart.gaps)
    texts = inputs.settings_texts()
    try:
        outputs.append(kustomize.after_chart(inputs, "", reading))
    except ToolError as error:
        gaps.append(Gap("failed", str(error), fingerprint_of([*texts, *map(rough_text, inputs.resources)])))
    own = {_name_of(data) for output in outputs for data in mappings_in(output.text)}
    layers = [
        _as_values(patch) for patch in _patches(inputs) if _is_for_a_service(patch) and _name_of(patch) not in own
    ]
    given = {address for values in chart.values for layer in values.layers for address in addresses_in(layer)}
    # An address that is in both the values and a patch would collide with itself.
    layers = [layer for layer in layers if given.isdisjoint(addresses_in(layer))]
    files = sorted(inputs.files - inputs.resources.keys())
    values = [Values([layer], namespace, files=files, is_whole=False) for layer in layers]
    judged = {part for layer in layers for part in fingerprint_of([layer])}
    rest = tuple(part for part in fingerprint_of(texts) if part not in judged)
    rest += tuple(part for layer in layers for part in fingerprint_of_values([layer]))
    gaps = [replace(gap, fingerprint=gap.fingerprint + rest, partial=gap.cause == "remote-chart") for gap in gaps]
    return Rendering(outputs, chart.inputs | inputs.accounted_for, tuple(gaps), (*chart.values, *values))


def _is_for_a_service(patch: Any) -> bool:
    return isinstance(patch, dict) and patch.get("kind") == "Service" and isinstance(patch.get("spec", {}), dict)


def _as_values(patch: dict[str, Any]) -> str:
    service = patch.get("spec", {}) | {"annotations": value_at(patch, "metadata.annotations")}
    return json.dumps({str(value_at(patch, "metadata.name")): {"service": service}}, indent=0)


def _name_of(data: dict[str, Any]) -> str:
    return f"{data.get('kind')}/{value_at(data, 'metadata.name')}"


def _after_chart(chart: Rendering, inputs: Inputs, reading: Reading) -> Rendering:
    (output,), used = chart.outputs, chart.inputs | inputs.accounted_for
    try:
        built = kustomize.after_chart(inputs, output.text, reading)
    except ToolError as error:
        texts = [output.text, *inputs.settings_texts(), *map(rough_text, inputs.resources)]
        cause: Cause = "broken" if fault_in(error, complete=not chart.gaps) else "failed"
        return Rendering((), used, (*chart.gaps, Gap(cause, str(error), fingerprint_of(texts))))
    return replace(chart, outputs=[built], inputs=used)


def _render(bundle: Bundle, deployment: Deployment, reading: Reading) -> Rendering:
    chart = _chart(bundle, deployment, reading)
    folder = _folder_with("kustomization.yaml", deployment.kustomize, bundle)
    if folder is None:
        rendering = chart or raw.render(bundle, deployment.overlays, reading)
    elif chart is None:
        rendering = kustomize.render(_inputs(bundle, folder, reading), reading)
    elif chart.outputs and all(gap.partial for gap in chart.gaps):
        rendering = _after_chart(chart, _inputs(bundle, folder, reading), reading)
    else:
        inputs = _inputs(bundle, folder, reading, local_only=True)
        rendering = _after_unrendered_chart(chart, inputs, deployment.default_namespace, reading)
    outputs = [replace(output, namespace=deployment.namespace or output.namespace) for output in rendering.outputs]
    used = rendering.inputs.union(filter(None, [bundle.file]), deployment.values_files)
    return replace(rendering, outputs=outputs, inputs=used, watched=None)


def _once(bundle: Bundle, deployment: Deployment, reading: Reading) -> Rendering:
    render = partial(_render, bundle, deployment, reading)
    with reading.parsed.setdefault((bundle, deployment), Lock()):  # units are rendered in parallel
        return reuse.render_once([bundle.folder], (bundle.file, deployment), None, reading, render)


def _texts(outputs: Sequence[Output]) -> list[str]:
    return [rough_text(output.path) if output.path else output.text for output in outputs]


def _bearing(rendering: Rendering) -> Fingerprint:
    """Return the parts of a rendering that affect addresses: its pins, pools, load balancers and advertisements."""
    texts = [*_texts(rendering.outputs), *(layer for values in rendering.values for layer in values.layers)]
    pins_and_pools = (part for text in texts for part in fingerprint_of([text]))
    parts = (part for text in texts for part in text.split("\n---") if _NEEDS_A_POOL.search(part))
    return (*pins_and_pools, *parts, *(part for gap in rendering.gaps for part in gap.fingerprint))


def render(bundle: Bundle, ways: Sequence[Deployment | None], cluster: str, reading: Reading) -> Rendering:
    """Render a bundle for a cluster that gets it in one of several ways. A way of None means that it does not get it.

    If the ways differ in their pins or pools, it is not known what the cluster has, and the result is only a gap.
    """
    if bundle.error:
        inputs = frozenset({bundle.folder, *filter(None, [bundle.file]), *bundle.files.values()})
        return Rendering((), inputs, (Gap("invalid", bundle.error),))
    renderings = [_once(bundle, way, reading) if way else Rendering() for way in ways]
    if len(renderings) == 1:
        return renderings[0]
    bearings = [_bearing(rendering) for rendering in renderings]
    why = f"it is not known which targets match {cluster}; add the Cluster and its ClusterGroups to the repository"
    if len(set(bearings)) == 1:
        return renderings[-1]
    if not ways:
        bearings = [fingerprint_of(rough_text(file) for file in bundle.files.values() if file.suffix in SUFFIXES)]
    inputs = frozenset().union(filter(None, [bundle.file]), *(rendering.inputs for rendering in renderings))
    return Rendering((), inputs, (Gap("unsupported", why, tuple(part for parts in bearings for part in parts)),))
