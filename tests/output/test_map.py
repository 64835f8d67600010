"""What the map's page holds. browser.py tests how it is drawn."""

import json
import re

from tests.harness import pools as p
from tests.harness.objects import allocated, service_cidr
from tests.harness.warden import ipwarden, write_state


def test_the_page_has_each_claim_as_data_and_asks_for_nothing(tmp_path):
    pinned = [p.balancer(f"a/{name}", {p.METALLB_PIN: "172.20.0.1"}) for name in ("one", "two")]
    pool = p.metallb_pool("172.20.0.0/28", name="</script>")
    objects = [service_cidr("kubernetes", "10.96.0.0/16"), *allocated("a/web", "10.96.0.9"), pool, *pinned]
    page = ipwarden("ranges", "--all", "-o", "html", "--state", write_state(tmp_path / "state.json", *objects)).stdout
    assert (page.count("</script>"), "default-src 'none'" in page) == (2, True)
    (cluster,) = json.loads(re.search(r'type="application/json">(.*)</script>', page)[1])["clusters"]
    assert [
        (row["addresses"], row["depth"], [each["rule"] for each in row["collisions"]]) for row in cluster["rows"]
    ] == [
        ("10.96.0.0/16", 0, []),
        ("10.96.0.9", 1, []),
        ("172.20.0.0/28", 0, []),
        *[("172.20.0.1", 1, ["pin-duplicated"])] * 2,
    ]
