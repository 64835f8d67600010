"""Churn and lag, which keep the nodes of a busy cluster from seeing a change at the same moment."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.harness.objects import service
from tests.node.prober import LONGEST_RUN

CHANGES_A_SECOND = 3
STOPPED, RUNNING = 2, 1  # seconds


def _churn(fleet, over):
    fleet.create(service("default/churn"))
    for turn in range(LONGEST_RUN * CHANGES_A_SECOND):
        if over.wait(1 / CHANGES_A_SECOND):
            break
        fleet.patch("Service", "default/churn", {"spec": {"ports": [{"port": 1000 + turn}]}})
    fleet.delete("Service", "default/churn")


def _lag(proxy, over):
    for _ in range(LONGEST_RUN // (STOPPED + RUNNING)):
        proxy.popen.send_signal(signal.SIGSTOP)
        over.wait(STOPPED)
        proxy.popen.send_signal(signal.SIGCONT)
        if over.wait(RUNNING):
            break


@contextmanager
def churn_and_lag(fleet):
    """Another Service keeps changing, and one kube-proxy of each mode is stopped again and again."""
    over = threading.Event()
    with ThreadPoolExecutor(1 + len(fleet.lagging)) as pool:
        jobs = [pool.submit(_churn, fleet, over), *(pool.submit(_lag, node.proxy, over) for node in fleet.lagging)]
        try:
            yield
        finally:
            over.set()
    for job in jobs:
        job.result()
