"""What the probers saw, and the evidence for each failure."""

from collections import Counter

SHOWN = 25


class Results:
    def __init__(self):
        self.made, self.failures, self.changes = Counter(), [], []

    def add(self, client, mode, printed):
        self.made.update({(way, mode): count for way, count in printed["made"].items()})
        self.failures += [failure | {"client": client, "mode": mode} for failure in printed["failures"]]

    def table(self):
        failed = Counter((failure["way"], failure["mode"]) for failure in self.failures)
        ways, modes = (sorted(set(column)) for column in zip(*self.made, strict=True))
        lines = [f"{'failed':14}" + "".join(f"{mode:>16}" for mode in modes)]
        for way in ways:
            cells = "".join(f"{failed[way, mode]} of {self.made[way, mode]}".rjust(16) for mode in modes)
            reasons = Counter(failure["reason"] for failure in self.failures if failure["way"] == way)
            lines.append(f"{way:14}{cells}   " + ", ".join(f"{count} {why}" for why, count in reasons.most_common()))
        return "\n".join(lines)

    def evidence(self, failures):
        """For the first Services that failed: their failures, among the changes to them and to what they own."""
        lines = []
        for name in list(dict.fromkeys(failure["service"] for failure in failures))[:3]:
            own = [failure for failure in failures if failure["service"] == name][:SHOWN]
            events = [(when, text) for when, owner, text in self.changes if owner == name]
            events += [(f["time"], "  FAILED {client}, {way}, {to}: {reason} {detail}".format(**f)) for f in own]
            start = min(events)[0]
            lines += [f"{name}:", *(f"{when - start:8.2f} {text}" for when, text in sorted(events))]
        return "\n".join([f"{len(failures)} probes failed", *lines])
