"""Label selectors."""

from collections.abc import Mapping

from webhook.model.meta import Model


class Requirement(Model, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = (
            self.key in labels if self.operator.endswith(("Exists", "Exist")) else labels.get(self.key) in self.values
        )
        return found == (self.operator in ("In", "Exists"))


class Selector(Model, frozen=True):
    """An empty one matches everything."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        has_labels = self.match_labels.items() <= labels.items()
        return has_labels and all(each.matches(labels) for each in self.match_expressions)
