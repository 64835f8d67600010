"""The control: without ipwarden, the steps that the other tests see refused do real harm."""

import signal

from tests.harness.objects import NO_FINALIZERS, orphaned, service, service_cidr
from tests.harness.process import until


def test_stock_kubernetes_orphans_addresses(fresh):
    def in_use(number, *lengths):
        for twin, length in enumerate(lengths):
            fresh.create(service_cidr(f"r{number}-{twin}", f"10.{number}.0.0/{length}"))
        fresh.create(service(f"default/s{number}", f"10.{number}.0.9"))
        return [f"r{number}-{twin}" for twin in range(len(lengths))]

    fresh.delete("ServiceCIDR", *in_use(1, 24))  # while the controller is down
    fresh.start_stock_controller()
    patched = in_use(4, 24)
    identical = [name for number in range(10, 20) for name in in_use(number, 24, 24)]
    nested = [name for number in range(20, 30) for name in in_use(number, 24, 20)]
    until(lambda: all(fresh.condition(name, "Ready") for name in identical + nested + patched))

    # Paused, so that it first sees each pair when both are terminating, as it does when they are deleted together.
    fresh.controller_manager.popen.send_signal(signal.SIGSTOP)
    fresh.kubectl("delete", "servicecidr", *identical, *nested, *patched, "--wait=false")
    fresh.controller_manager.popen.send_signal(signal.SIGCONT)
    fresh.patch("ServiceCIDR", *patched, NO_FINALIZERS)
    until(lambda: {"10.1.0.9", "10.4.0.9"} < set(orphaned(fresh)))

    ip = fresh.create(service("default/owner", "10.96.0.50"))["spec"]["clusterIP"]
    assert fresh.create_on_used_address(service("default/thief", ip))["spec"]["clusterIP"] == ip
    assert fresh.get("Service", "default/owner")["spec"]["clusterIP"] == ip
