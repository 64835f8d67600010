"""What to change next. A CA is replaced in three steps: trust both, switch, drop the old.

The material alone says which step is next, and every step leaves it working, so any can be the last.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from cryptography import x509

from certs.issue import hosts_of, new_authority, new_leaf, normal_host
from certs.material import Material


@dataclass(frozen=True)
class Schedule:
    authority: timedelta
    leaf: timedelta
    overlap: float  # seconds that each step of a rotation stands before the next


def _aging(certificate: x509.Certificate, lifetime: timedelta, now: datetime) -> bool:
    return certificate.not_valid_after_utc - now < lifetime / 3


def _usable(material: Material, now: datetime) -> bool:
    return all(c is not None and now < c.not_valid_after_utc for c in (material.leaf, material.issuer))


def salvage(stored: Material, serving: Material, now: datetime) -> Material:
    """Fill in a lost certificate from the one being served, so that damage heals by a rotation, unseen."""
    if _usable(stored, now) or not _usable(serving, now):
        return stored
    authorities = tuple(dict.fromkeys((*stored.authorities, *serving.authorities)))
    return replace(stored, authorities=authorities, chain=serving.chain, key=serving.key)


def next_step(
    material: Material,
    hosts: list[str],
    now: datetime,
    schedule: Schedule,
    steady: float,
    rotate: bool = False,
) -> Material:
    """The material as it should be next. It has been published and unchanged for `steady` seconds."""
    settled = steady >= schedule.overlap
    if rotate or not material.authority_key or _aging(material.authorities[0], schedule.authority, now):
        authority, key = new_authority(now, schedule.authority)
        material = replace(material, authorities=(authority, *material.authorities), authority_key=key)
        settled = False
    newest, leaf = material.authorities[0], material.leaf
    named = hosts_of(leaf) if leaf else []
    # Names are only ever added, or replicas with different URLs would undo each other's certificate.
    wanted = list(dict.fromkeys([*named, *map(normal_host, hosts)]))
    if leaf is None or not _usable(material, now) or len(wanted) > len(set(named)):
        reissue = True
    else:
        reissue = _aging(leaf, schedule.leaf, now) if material.issuer == newest else settled
        if not reissue and settled and len(material.authorities) > 1:
            return replace(material, authorities=(newest,))
    if not reissue:
        return material
    leaf, key = new_leaf(newest, material.authority_key, wanted, now, schedule.leaf)
    return replace(material, chain=(leaf,), key=key)
