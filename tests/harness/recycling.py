"""Lends one control plane to test after test, as good as new each time, since starting one takes three seconds of CPU.

Between two tests, etcd is put back to what it held after the start. That is done in etcd itself, so no finalizer, dead
webhook or policy can stand in the way, and the API server learns of it through its watches. A control plane that cannot
be put back is replaced.
"""

import base64
import copy
import shutil
import time
from contextlib import ExitStack, contextmanager

from tests.harness.controlplane import ControlPlane
from tests.harness.objects import DRY_RUN, manifest
from tests.harness.process import Process, until

# Three minutes after its start, an API server repairs IPAddresses and node ports. No test is to begin just before that.
_OLDEST_SECONDS = 120
# The API server keeps these up to date by itself.
_ITS_OWN = (
    b"/registry/apiregistration.k8s.io/",
    b"/registry/configmaps/kube-system/extension-apiserver-authentication",
    b"/registry/configmaps/kube-system/kube-apiserver-",
    b"/registry/flowschemas/",
    b"/registry/leases/kube-system/apiserver-",
    b"/registry/prioritylevelconfigurations/",
)
_ADMISSION = "admissionregistration.k8s.io/v1"
_MARKER = "recycling-marker"
_MARKER_POLICY = {
    "matchConstraints": {
        "resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
        ]
    },
    "validations": [{"expression": f"object.metadata.name != '{_MARKER}'"}],
}


class _Reusable:
    """A running control plane, and what it was like after its start."""

    def __init__(self, plane):
        self.plane, self._started, self._apiserver = plane, time.monotonic(), plane.apiserver.popen
        self._groups, self._original = self._served_groups(), self._stored()

    def _served_groups(self):
        return {group["name"] for group in self.plane.client.request("GET", "/apis").body["groups"]}

    def _stored(self):
        """The value of each key, both in base64."""
        start, end = (base64.b64encode(key).decode() for key in (b"/registry/", b"/registry0"))
        entries = self.plane.etcd_call("range", key=start, range_end=end)["kvs"]
        return {
            entry["key"]: entry["value"] for entry in entries if not base64.b64decode(entry["key"]).startswith(_ITS_OWN)
        }

    def _restore_etcd(self):
        stored = self._stored()
        for key in stored.keys() - self._original.keys():
            self.plane.etcd_call("deleterange", key=key)
        for key, value in self._original.items() - stored.items():
            self.plane.etcd_call("put", key=key, value=value)

    def _is_marker_in_force(self):
        return not self.plane.try_create(manifest("v1", "ConfigMap", f"default/{_MARKER}"), DRY_RUN).ok

    def _add_marker(self):
        binding = {"policyName": _MARKER, "validationActions": ["Deny"]}
        for kind, plural, spec in (
            ("ValidatingAdmissionPolicy", "validatingadmissionpolicies", _MARKER_POLICY),
            ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", binding),
        ):
            body = manifest(_ADMISSION, kind, _MARKER, spec=spec)
            reply = self.plane.client.request("POST", f"/apis/{_ADMISSION}/{plural}", body)
            assert reply.ok, reply

    def reset(self):
        """Returns whether the control plane is now as it was after its start."""
        is_same_server = self.plane.apiserver.popen is self._apiserver and self.plane.apiserver.running
        if not is_same_server or not self.plane.etcd.running or time.monotonic() - self._started > _OLDEST_SECONDS:
            return False
        # Admission policies are the slowest of the API server's caches: it reloads them once a second. When a policy
        # that was added after the clean-up has come into force and gone again, the last test's are gone too.
        self._restore_etcd()
        self._add_marker()
        until(self._is_marker_in_force, what="the marker policy")
        self._restore_etcd()
        until(lambda: not self._is_marker_in_force(), what="the end of the marker policy")
        return self._served_groups() == self._groups and self._stored() == self._original


class Recycler:
    """Keeps at most one control plane running. `new_folder` returns an empty folder for each one that is started."""

    def __init__(self, new_folder):
        self._new_folder, self._running, self._reusable = new_folder, ExitStack(), None

    def close(self):
        self._reusable = None
        self._running.close()

    @contextmanager
    def lend(self, folder):
        """Gives a control plane that has only what a new one has, and writes its files to `folder`."""
        reusable, self._reusable = self._reusable, None
        if not (reusable and reusable.reset()):
            self.close()
            reusable = _Reusable(self._running.enter_context(ControlPlane(self._new_folder())))
        plane, manager = reusable.plane, reusable.plane.controller_manager
        lent = copy.copy(plane)
        lent.folder = folder
        shutil.copytree(plane.folder / "pki", folder / "pki")
        lent.kubeconfig = lent.write_kubeconfig("kubeconfig", plane.port, plane.token)
        lent.controller_manager = Process(manager.argv, folder / manager.log.name, manager.env)
        try:
            yield lent
        finally:
            lent.controller_manager.stop()
            lent.client.close()
            self._reusable = reusable
