import pytest

from tests.harness.warden import ipwarden
from webhook.cli.config import parse_config
from webhook.model.config import Config
from webhook.model.errors import UserError

NETWORKS = "mesh: {meshNetworks: {networks: {%s}}}"


def test_every_key_is_optional_and_off_needs_no_quotes():
    assert parse_config("# nothing\n", "c") == parse_config("rules:\n", "c") == Config()
    assert parse_config("rules: {last-range: off}", "c").rules == {"last-range": "off"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mode: warn\nwavers: []", 'c:2: wavers: unknown field "wavers"; did you mean "waivers"?'),
        (
            "rules:\n  orphan-addresses: warn",
            'c:2: rules[orphan-addresses]: unknown rule "orphan-addresses"; did you mean "orphaned-addresses"?',
        ),
        ("rules: {last-range: block}", "is not one of deny, off, warn"),
        ("mode: [warn]", "c:1: mode: must be a string, but YAML reads a list"),
        ("mode: warn\nmode: enforce", "is given twice, on lines 1 and 2"),
        ("waivers:\n- {rule: last-range, object: ServiceCIDR/a}", "c:2: waivers[0].reason: is required"),
        ("waivers:\n- {rule: last-range, object: ExternalNode/a, reason: x}", "ExternalNode/NAMESPACE/NAME"),
        ("waivers:\n- {rule: last-range, object: servicecidr/a, reason: x}", 'did you mean "ServiceCIDR"?'),
        ("allowed: [10.96.0.1/12]", 'c:1: allowed[0]: "10.96.0.1/12" is not a canonical CIDR; write 10.96.0.0/12'),
        ("reserved:\n- {name: a, cidr: office}", "c:2: reserved[0].cidr"),
        ("cilium: {sliceMode: fifo}", "is not one of fcfs, identity"),
        ("cilium: {maxEndpointsPerSlice: 0}", "must be at least 1"),
        ("cilium: {rateLimits: []}", "needs a row"),
        ("cilium: {rateLimits: [{nodes: 0, limit: 0, burst: 1}]}", "rateLimits[0].limit: must be above 0"),
        ("cilium: {rateLimits: [{nodes: 0, limit: 1}]}", "rateLimits[0].burst: is required"),
        (NETWORKS % "a: {endpoints: [{fromCidr: 10.0.0.0/33}]}", "a.endpoints[0].fromCidr"),
        (NETWORKS % "a: {endpoints: [{fromRegistry: a_b}]}", "is not a DNS label"),
        (NETWORKS % "a: {endpoints: [{fromRegistry: c}]}, b: {endpoints: [{fromRegistry: c}]}", 'in network "a" too'),
        (NETWORKS % "a: {gateways: [{address: 1.2.3.999, port: 1}]}", "is not an IP address or a host name"),
        (NETWORKS % "a: {gateways: [{address: 1.2.3.4, port: 0}]}", "must be from 1 to 65535"),
        ("- a", "the file: must be a mapping"),
        ("mode: warn\n---\nmode: warn", "c:3: a configuration is one YAML document"),
        ("mode: warn\nrules: {a", "c:2: did not find expected"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(UserError) as raised:
        parse_config(text, "c")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["manifests", "--config", "absent.yaml"], "absent.yaml: No such file"),
        (["manifests", "--url", "http://127.0.0.1:1"], "is not https://HOST:PORT"),
        (["serve", "--grace-period", "10"], "is not a duration"),
        (["serve", "--kubeconfig", "absent"], "no kubeconfig at absent"),
        (["serve", "--kubeconfig", __file__], "cannot use kubeconfig"),
        (["sreve"], "invalid choice"),
        ([], "required"),
    ],
)
def test_a_command_that_cannot_start_says_why(args, message):
    done = ipwarden(*args)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cilium: {rateLimits: [{nodes: 0, limit: 80, burst: 1}]}", "limit: is over the cap, so 50 is used"),
        (
            NETWORKS % "a: {endpoints: [{fromCidr: 10.0.0.0/8}]}, b: {endpoints: [{fromCidr: 10.1.0.0/16}]}",
            'so its addresses count as network "a"',
        ),
    ],
)
def test_a_doubtful_setting_warns(text, message, capsys):
    parse_config(text, "c")
    assert message in capsys.readouterr().err
