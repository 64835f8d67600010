"""The map, in Chromium. `make test-map` runs this; with SCREENSHOTS=FOLDER it saves what it sees."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.harness import pools as p
from tests.harness.binaries import renderer
from tests.harness.browser import chromium
from tests.harness.objects import allocated, service_cidr
from tests.harness.warden import ROOT, ipwarden, write_state

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path, monkeypatch):
    """Opens the map, and fails the test on any error or request."""
    monkeypatch.setenv("PATH", f"{renderer('kustomize').parent}{os.pathsep}{os.environ['PATH']}")
    faults = []

    def show(*args, cwd=tmp_path, **options):
        (tmp_path / "map.html").write_text(ipwarden("ranges", "--all", "-o", "html", *args, cwd=cwd).stdout)
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 600}, "offline": True} | options)
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda request: request.url.endswith("map.html") or faults.append(request))
        page.goto((tmp_path / "map.html").as_uri())
        return page

    yield show
    assert faults == []


def saved(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
        page.screenshot(
            path=f"{folder}/{name}-top.png", full_page=True, clip={"x": 0, "y": 0, "width": 1280, "height": 680}
        )


@pytest.fixture
def fleet(tmp_path):
    folder = shutil.copytree(ROOT / "examples/fleet", tmp_path / "fleet")
    pool = folder / "apps/fra/pool.yaml"
    pool.write_text(pool.read_text().replace("]", ", 192.168.10.210-192.168.10.215]"))
    return folder


@pytest.fixture
def state(tmp_path):
    return write_state(
        tmp_path / "state.json",
        service_cidr("kubernetes", "10.96.0.0/16", "fd00:96::/112"),
        p.calico_pool("10.0.0.0/8"),
        p.metallb_pool("172.20.0.1/32") | {"metadata": {"name": MARKUP, "namespace": "a"}},
        p.balancer("shop/edge", has="172.20.0.1"),
        *(obj for n in range(1, 250) for obj in allocated(f"shop/web{n}", f"10.96.3.{n}")),
        *allocated("shop/six", "fd00:96::a"),
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_clusters_of_a_network_stand_side_by_side_with_their_collision(show, fleet, scheme):
    page = show("--repo", ".", cwd=fleet, color_scheme=scheme)
    saved(page, scheme)
    ams, fra, lab = (each.bounding_box() for each in page.locator(".card").all())
    assert ams["y"] == fra["y"] < lab["y"]
    expect(page.locator(".collision")).to_contain_text(["deny: the load-balancer pool"] * 2)
    expect(page.locator(".card").first).to_contain_text("192.168.10.202-192.168.10.229 (28 free")
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[4:].partition(",")[0]) < 128) == (scheme == "dark")


@pytest.mark.parametrize("query", ["192.168.10.230", "MAIL"])
def test_a_search_by_keyboard_leads_to_the_owner_and_its_line(show, fleet, query):
    page = show("--repo", ".", cwd=fleet)
    page.keyboard.press("/")
    page.keyboard.type(query)
    expect(page.locator("#results li").first).to_contain_text("edge/mail apps/ams/releases.yaml:29")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".card :focus")).to_contain_text("192.168.10.230")


def test_a_row_that_is_folded_away_is_found_and_the_smallest_is_seen_in_the_largest(show, state):
    page = show("--state", state)
    saved(page, "state")
    assert min(mark.bounding_box()["width"] for mark in page.locator(".bar span:visible").all()) >= 4
    for query, owner in {
        "10.96.3.249": "shop/web249",
        "FD00:96:0::A": "shop/six",
        "172.20.0.0/24": "shop/edge",
    }.items():
        page.fill("#search", query)
        page.locator("#results button", has_text=owner).click()
        expect(page.locator(".card :focus")).to_contain_text(owner)


def test_names_stay_text_and_a_phone_needs_no_sideways_scrolling(show, state):
    page = show("--state", state, viewport={"width": 360, "height": 700})
    expect(page.locator("main")).to_contain_text(MARKUP)
    assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]
