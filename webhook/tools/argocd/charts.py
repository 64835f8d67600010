"""Recognise a chart of Applications that is installed once for each cluster, with that cluster's values file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from webhook.files.text import read_bytes
from webhook.model.errors import OverBudget
from webhook.repository.plain import rough_text, yaml_in
from webhook.repository.reading import Reading
from webhook.repository.unit import Rendering
from webhook.tools.argocd.parameters import flat, text_of
from webhook.tools.interface import ChartForCluster
from webhook.tools.render import helm

MOST_CLUSTERS = 200  # of one chart
_APPLICATION = re.compile(r"(?m)^kind:\W+Application(?:Set)?\b")
_LOCAL_DESTINATION = re.compile(r"""(?m)^\s+(?:server|name):[\s"']+(?:https://kubernetes\.default|in-cluster)""")
# values-prod.yaml, prod.values.yaml, values/prod.yaml and clusters/prod/values.yaml are each for `prod`.
_VALUES_FILE = re.compile(
    r"(?:values[-._]([^/]+)|([^/]+)[-._]values|(?:values|clusters|envs|environments)/([^/]+?)(?:/values)?)\.ya?ml"
)
_SHARED = ("base", "common", "default", "defaults", "global", "shared")
_NO_CLUSTER = re.compile(r"(?i)(?:^|[-._])(?:ci|examples?|samples?|template|schema|secrets?|sops|enc)(?:$|[-._])")


def _values_files(chart: Path, reading: Reading) -> Iterator[tuple[str, Path]]:
    for file in reading.tree.files_below(chart):
        if match := _VALUES_FILE.fullmatch(str(file.relative_to(chart))):
            name = "".join(match.groups(""))
            if not (_NO_CLUSTER.search(name) or reading.excludes(file, chart)):
                yield name, file


def _rivals(files: dict[str, Path]) -> dict[str, Path]:
    """Return the values files that disagree with another about some key, and so must be for different clusters.

    The other files may be layers of one cluster's values.
    """
    settings = {name: flat(yaml_in(rough_text(file))) for name, file in files.items()}
    values: defaultdict[str, set[str]] = defaultdict(set)
    for own in settings.values():
        for key, value in own.items():
            values[key].add(text_of(value))
    return {name: file for name, file in files.items() if any(len(values[key]) > 1 for key in settings[name])}


def _render(chart: Path, files: list[Path], reading: Reading) -> Rendering:
    """Render the chart with one cluster's values files.

    The other clusters' files are in the chart's folder too, and are removed from the inputs.
    """
    values = [read_bytes(str(file)) for file in files]
    release = helm.Release("", reading.options.namespace, values, ["--include-crds"], files=files)
    rendering = helm.render(chart, release, reading)
    others = {file for _, file in _values_files(chart, reading)}.difference(files)
    return replace(rendering, inputs=rendering.inputs - others)


def _text(rendering: Rendering) -> str:
    return "\n".join(output.text for output in rendering.outputs if not output.unrendered)


def for_each_cluster(chart: Path, reading: Reading) -> list[ChartForCluster]:
    """Return the chart once for each cluster that has a values file. Return [] if the chart is not used in that way."""
    values_files = dict(_values_files(chart, reading))
    shared = [values_files.pop(name) for name in _SHARED if name in values_files]
    templates = reading.tree.files_below(chart / "templates") if len(values_files) > 1 else []
    if not any(_APPLICATION.search(text) and "argoproj.io/" in text for text in map(rough_text, templates)):
        return []
    if len(values_files) > MOST_CLUSTERS:
        raise OverBudget(
            f"{reading.tree.display_name(chart)}: it has more values files than the limit of {MOST_CLUSTERS}"
        )
    clusters, result = _rivals(values_files), []
    layers = [file for name, file in values_files.items() if name not in clusters]
    for name, file in clusters.items():
        # The files that contradict no other are added only if the chart renders no Application without them.
        for files in ([*shared, file], [*shared, *layers, file]):
            render = partial(_render, chart, files, reading)
            if _APPLICATION.search(text := _text(render())):
                break
        else:
            return []
        # If its Applications all name other clusters, the chart itself is installed on their hub.
        result.append(ChartForCluster(name if _LOCAL_DESTINATION.search(text) else "", file, render))
    return result
