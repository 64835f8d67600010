"""The webhook and OPA, with 10,000 Services and 10,000 ExternalNodes in a real control plane."""

import base64
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tests.bench import relist
from tests.bench.measure import OTHER_CORES, SERVER_CORE, create_all, ip, load, medians, ms, on, say
from tests.bench.opa import opa
from tests.harness.controlplane import ControlPlane
from tests.harness.objects import DRY_RUN, FINALIZER, external_node, manifest, review, service, service_cidr
from tests.harness.process import until
from tests.harness.warden import Warden

SIZE = 10_000
ROUNDS = 9  # short ones, so that a change in the machine's speed falls on both peers


def _populate(cluster):
    cluster.install_crds("externalnodes")
    create_all(cluster, (service(f"default/s{n}") for n in range(SIZE - 2)))
    create_all(cluster, (external_node(f"default/vm{n}", ip(n + 1 + (16 << 16), 172)) for n in range(SIZE)))
    for name, cidr in {"used": "10.1.0.0/24", "empty": "10.2.0.0/24"}.items():
        cluster.create(service_cidr(name, cidr, finalizers=[FINALIZER]))
    cluster.create(service("default/blocker", "10.1.0.9"))


def _outcome(result):
    (answer,) = result.answers
    patch = json.loads(base64.b64decode(answer.get("patch", "")) or "null")
    return answer["allowed"], patch, len(answer.get("warnings", []))


def _side_by_side(targets, body, **options):
    """For each target, its rounds. All must give the same answer."""
    rounds = [[load(*target, body, **options) for target in targets] for _ in range(ROUNDS)]
    assert len({repr(_outcome(result)) for results in rounds for result in results}) == 1, [
        r.answers for r in rounds[0]
    ]
    return list(zip(*rounds, strict=True))


def deletions(cluster, warden, peer):
    targets = [
        (warden.port, "/validate"),
        *((peer.port, f"/v0/data/admission/{r}") for r in ("deletion", "deletion_loop")),
    ]
    cases = {"dry-run approval": ("empty", True), "denial": ("used", False), "real deletion": ("empty", False)}
    for case, (name, dry_run) in cases.items():
        body = review("DELETE", old=cluster.get("ServiceCIDR", name), dry_run=dry_run)
        results = _side_by_side(targets, body, seconds=0.5)
        assert _outcome(results[0][0])[0] == (name == "empty")
        ours, best, loop = (median(result.median for result in rounds) for rounds in results)
        say(
            f"range deletion: {case}",
            ms(ours),
            f"OPA {ms(best)}, {best / ours:.1f}x",
            f"as a loop {ms(loop)}, {loop / ours:.0f}x",
        )


def throughput(warden, peer):
    for faulty in (external_node("other/vm7", "192.168.0.1"), external_node("default/x", "10.96.0.9", "172.16.0.5")):
        targets = [(warden.port, "/validate"), (peer.port, "/v0/data/admission/externalnode")]
        assert not _outcome(_side_by_side(targets, review("CREATE", faulty), seconds=0.1)[0][0])[0]
    cases = {
        "finalizer patch": ("/mutate", "mutate", service_cidr("new", "10.3.0.0/24")),
        "ExternalNode create": (
            "/validate",
            "externalnode",
            external_node("default/new", "192.168.0.1", interface="eth0"),
        ),
    }
    for case, (path, rule, obj) in cases.items():
        targets = [(warden.port, path), (peer.port, f"/v0/data/admission/{rule}")]
        results = _side_by_side(targets, review("CREATE", obj), connections=16, seconds=1)
        (ours, ours_p99), (theirs, theirs_p99) = (
            (median(r.rate for r in rs), median(r.p99 for r in rs)) for rs in results
        )
        say(
            f"{case}, 16 connections",
            f"{ours:,.0f}/s, p99 {ms(ours_p99)}",
            f"OPA {theirs:,.0f}/s, p99 {ms(theirs_p99)}",
            f"{ours / theirs:.2f}x",
        )
    say("memory at 10,000, after this load", f"{warden.memory('VmHWM'):.0f} MB", f"OPA {peer.memory('VmHWM'):.0f} MB")


def release_review(number=0):
    old = service_cidr(f"going{number}", f"10.4.{number}.0/24", deletionTimestamp="2020-01-01T00:00:00Z")
    return review("UPDATE", old, old | {"metadata": old["metadata"] | {"finalizers": [FINALIZER]}})


def second_gate(cluster, warden):
    def release(number=0):
        assert warden.webhook.request("POST", "/validate?timeout=25s", release_review(number)).body["response"][
            "allowed"
        ]

    def lists():
        return warden.metric("live_reads_total", kind="IPAddress", verb="list")

    def together():
        with ThreadPoolExecutor(50) as pool:
            list(pool.map(release, range(50)))
        warden.webhook.close()

    gate, raw = medians(release, lambda: cluster.client.raw("GET", cluster.path("IPAddress")), rounds=9)
    say(
        "second gate",
        ms(gate),
        f"one raw list {ms(raw)}",
        f"{gate / raw:.2f}x",
        f"25 s at {25 / gate * SIZE:,.0f} addresses",
    )
    before = lists()
    (taken,) = medians(together, rounds=2)
    say("50 releases together", ms(taken), f"{(lists() - before) / 3:.1f} lists of addresses")


def through_the_api_server(cluster, warden):
    """The same dry run with the webhook, with a ValidatingAdmissionPolicy in its place, and with neither."""
    version, harmful = "admissionregistration.k8s.io/v1", service_cidr("x", "127.0.0.0/24")
    resources = {"apiGroups": ["networking.k8s.io"], "apiVersions": ["*"], "resources": ["servicecidrs"]}
    special = "['127.0.0.0/8', '169.254.0.0/16', '224.0.0.0/4']"
    spec = {
        "matchConstraints": {"resourceRules": [resources | {"operations": ["CREATE"]}]},
        "validations": [{"expression": f"object.spec.cidrs.all(c, {special}.all(s, !cidr(s).containsCIDR(c)))"}],
    }
    policy = manifest(version, "ValidatingAdmissionPolicy", "bench", spec=spec)
    binding = manifest(
        version,
        "ValidatingAdmissionPolicyBinding",
        "bench",
        spec={"policyName": "bench", "validationActions": ["Deny"]},
    )

    def timed(guarded):
        until(lambda: cluster.try_create(harmful, DRY_RUN).ok != guarded)
        sound = service_cidr("x", "10.3.0.0/24")
        return medians(lambda: cluster.try_create(sound, DRY_RUN), rounds=1000)[0]

    ours = timed(True)
    cluster.kubectl("delete", "validatingwebhookconfiguration,mutatingwebhookconfiguration", "ipwarden")
    cluster.kubectl("delete", "validatingadmissionpolicybinding", "--selector=app.kubernetes.io/name=ipwarden")
    bare = timed(False)
    for obj in (policy, binding):
        cluster.kubectl("create", "-f", "-", stdin=obj)
    native = timed(True)
    say(
        "a dry-run create through the API server",
        ms(ours),
        f"no webhook {ms(bare)}, {ours / bare:.2f}x",
        f"policy {ms(native)}, {ours / native:.2f}x",
    )
    warden.install()


def run():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ipwarden-bench-")))
        cluster = stack.enter_context(ControlPlane(folder))
        _populate(cluster)
        with on(SERVER_CORE):
            warden = stack.enter_context(Warden(cluster).install())
        stack.enter_context(on(OTHER_CORES))
        with opa(folder, *map(cluster.list, ("ServiceCIDR", "IPAddress", "ExternalNode"))) as peer:
            deletions(cluster, warden, peer)
            throughput(warden, peer)
        second_gate(cluster, warden)
        through_the_api_server(cluster, warden)
        warden.stop()
        relist.run(cluster, release_review())
