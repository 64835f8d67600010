"""`make test-alerts`: each alert fires on its fault, and not on health. It needs promtool on the PATH."""

import json
import subprocess

import pytest
import yaml

from tests.harness.warden import ROOT

_, RULES = yaml.safe_load_all((ROOT / "manifests/components/monitoring/monitoring.yaml").read_text())
ALERTS = [rule["alert"] for rule in RULES["spec"]["groups"][0]["rules"]]
POOL = '{pool="a",product="metallb",use="load-balancers",family="IPv4"}'
MINUTES = 1500
# For each alert, its series, each with its value in health and with the fault. "0+1" rises by one a minute.
CASES = {
    "IpwardenDown": {'up{job="ipwarden"}': (1, 0)},
    "IpwardenNotReady": {'ipwarden_ready{pod="a"}': (1, 0), 'ipwarden_ready{pod="b"}': (0, 0)},
    "IpwardenAdmissionErrors": {'ipwarden_admission_requests_total{outcome="timeout"}': (3, "0+1")},
    "IpwardenCacheStale": {'ipwarden_cache_age_seconds{kind="Node"}': (60, 300)},
    "IpwardenNoLeader": {"ipwarden_leader": (1, 0)},
    "IpwardenControllerHalted": {'ipwarden_controller_halted{controller="a"}': (0, 1)},
    "IpwardenCertificateExpiring": {"ipwarden_certificate_expiry_timestamp_seconds": (30 * 86400, 3 * 86400)},
    "IpwardenDeletionBlocked": {"ipwarden_blocked_deletions": (0, 1)},
    "IpwardenOrphanedAddresses": {'ipwarden_audit_findings{rule="address-orphaned"}': (0, 1)},
    "IpwardenStandingDenial": {
        'ipwarden_audit_denials{rule="range-reserved"}': (0, 1),
        'ipwarden_audit_findings{rule="range-public"}': (1, 1),
    },
    "IpwardenWouldDeny": {'ipwarden_would_deny_total{rule="range-reserved"}': (3, "0+1")},
    "IpwardenAddressesRunningOut": {
        'ipwarden_family_used_addresses{family="IPv4"}': (90, 91),
        'ipwarden_family_free_addresses{family="IPv4"}': (10, 9),
    },
    "IpwardenAddressesExhausted": {'ipwarden_family_free_addresses{family="IPv4"}': (1, 0)},
    "IpwardenPoolRunningOut": {f"ipwarden_pool_fullness_ratio{POOL}": (0.9, 0.95)},
    "IpwardenLoadBalancerPending": {"ipwarden_pending_load_balancers": (0, 1)},
}


@pytest.mark.parametrize("alert", ALERTS)
@pytest.mark.parametrize("faulty", [False, True])
def test_alert(tmp_path, alert, faulty):
    values = {name: str(pair[faulty]) for name, pair in CASES[alert].items()}
    series = [{"series": name, "values": f"{v if '+' in v else v + '+0'}x{MINUTES}"} for name, v in values.items()]
    assert_firing(tmp_path, alert, series, faulty)


@pytest.mark.parametrize(("minutes_ago", "firing"), [(10, True), (90, False)])
def test_the_first_request_that_would_be_denied_is_told_for_an_hour(tmp_path, minutes_ago, firing):
    values = f"_x{MINUTES - minutes_ago} 1+0x{minutes_ago}"
    series = [{"series": 'ipwarden_would_deny_total{rule="range-reserved"}', "values": values}]
    assert_firing(tmp_path, "IpwardenWouldDeny", series, firing)


def assert_firing(tmp_path, alert, series, firing):
    check = {
        "expr": f'count(ALERTS{{alertname="{alert}",alertstate="firing"}})',
        "eval_time": f"{MINUTES}m",
        "exp_samples": [{"labels": "{}", "value": 1}] * firing,
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "rules.yaml").write_text(json.dumps(RULES["spec"]))
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [test]}))
    done = subprocess.run(["promtool", "test", "rules", tmp_path / "test.yaml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
