"""The settings of a BGP session or route that only the router at the other end can confirm."""

from webhook.model import net
from webhook.model.meta import Model

Number = int | float | str  # YAML reads a dotted AS number as a float, and a template as a string
BGP_PORT = 179
# The fields whose values are only compared with earlier ones, so a template in one does not hide the object.
COMPARED_FIELDS = frozenset(
    {
        *("peerAddress", "peerASN", "peerPort", "myASN", "dynamicASN", "sourceAddress", "interface", "vrf"),
        *("localASN", "peerIP", "asNumber", "localASNumber", "bgp"),
        *("passwordSecret", "authSecretRef", "secretKeyRef"),
        *("localPref", "localPreference", "aggregationLength", "aggregationLengthV6"),
        *("aggregationLengthIPv4", "aggregationLengthIPv6"),
    }
)

Session = frozenset[tuple[str, str]]  # each setting's name and value


class SecretName(Model, frozen=True):
    name: str = ""


def session_of(**settings: Number | None) -> Session:
    """Return the settings that are set, in a form in which two spellings of an address or a number are equal."""
    return frozenset((name, net.canonical_ip(str(value))) for name, value in settings.items() if value)


def unless_default(value: Number, default: int) -> Number:
    """Return 0 for a value that the API server fills in, so that writing it out is no change."""
    return 0 if str(value) == str(default) else value


def is_internal(local_asn: Number, peer_asn: Number) -> bool:
    """Return whether a session is within one AS. Only such a session carries a local preference."""
    return str(local_asn) == str(peer_asn)
