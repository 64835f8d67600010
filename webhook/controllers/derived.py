"""The controllers that keep derived objects: each is a derivation, with its permissions and its pace."""

from typing import Any

from webhook.controllers.plan import Controller, Note, Permission, Steps, Turn, Write
from webhook.derive import antrea, cilium, karmada
from webhook.derive.derivation import Derivation, Obstacle
from webhook.model.cilium import CiliumNode
from webhook.model.karmada import Work
from webhook.model.meta import Change
from webhook.state.state import Read


def _controller(derivation: Derivation, *further: Permission, **pace: Any) -> Controller:
    def plan(key: str, turn: Turn) -> Steps:
        source = turn.state.store(derivation.source).get(key)
        for item in derivation.differences(key, turn.state, turn.config, turn.random):
            if isinstance(item, Change):
                unordered = not derivation.ordered and isinstance(item.subject, derivation.derived)
                blamed = derivation.blamed(key, item, turn.state) if derivation.blamed else source or item.subject
                yield Write(item, "", ("SyncFailed", blamed), unordered or item.old is None)
            elif isinstance(item, Obstacle):
                yield Note(item.about, "NotDerived", item.message, warning=True)
            elif isinstance(item, Read):
                yield item

    writes = (Permission(derivation.derived, ("create", "patch", "delete")), *further)
    return Controller(derivation.name, derivation.reads, writes, derivation.keys, derivation.affected, plan, **pace)


CONTROLLERS = (
    _controller(antrea.DERIVATION),
    _controller(karmada.DERIVATION, Permission(Work, ("patch",))),
    _controller(
        cilium.DERIVATION,
        delay=0.5,
        backoff=(1, 100),
        workers=1,
        rate=lambda state, config: config.cilium.rate(len(state.store(CiliumNode))),
        consults=(CiliumNode,),
        rival_advice="Run cilium-operator with --enable-cilium-endpoint-slice=false, or take cilium-endpointslice "
        "out of `controllers`.",
    ),
)
