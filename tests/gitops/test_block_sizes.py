"""The size of a Node's block, edited in a file that no reader knows."""

import pytest

from tests.harness.objects import manifest
from webhook.gitops.accounts.block_sizes import block_size_edits

RANGE = "- cidr: 10.128.0.0/14\n"


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (f"{RANGE}  hostPrefix: 23\n", f"{RANGE}  hostPrefix: 24\n", [2]),
        (RANGE, f"{RANGE}  hostPrefix: 24\n", [2]),
        ("host_prefix = 23\n", "# wider\nhost_prefix = 22\n", [2]),
        ("- --node-cidr-mask-size-ipv4=24\n", "- --node-cidr-mask-size-ipv4=25\n", [1]),
        (f"{RANGE}  hostPrefix: 23\n", f"{RANGE}  hostPrefix: '23' # hostPrefix: 24\n", []),
        ("a: b\n", f"a: b\n{RANGE}  hostPrefix: 23\n", []),
        ("hostPrefix: web\n", "hostPrefix: shop\n", []),
    ],
)
def test_the_edits_that_are_found(old, new, lines):
    assert [edit.line for edit in block_size_edits(old, new)] == lines


@pytest.mark.parametrize(
    ("api", "kind", "expected"),
    [
        ("extensions.hive.openshift.io/v1beta1", "AgentClusterInstall", ["unchecked not-judged"]),
        ("config.openshift.io/v1", "Network", ["deny network-changed"]),
    ],
)
def test_a_host_prefix_is_judged_or_reported(repo, api, kind, expected):
    def files(length):
        networks = {"clusterNetwork": [{"cidr": "10.128.0.0/14", "hostPrefix": length}]}
        spec = networks if kind == "Network" else {"networking": networks}
        return {"cluster.yaml": manifest(api, kind, "cluster", spec=spec)}

    assert repo.write(files(23)).change(files(24), live=None).rules == expected
