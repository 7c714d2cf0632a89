"""The monitoring page in a browser."""

from dataclasses import replace

import pytest

import modalfw
from helpers import chain
from helpers.series import scaled, series


@pytest.mark.parametrize(("width", "dated", "tick"), [(390, False, "r0"), (1280, True, "01-01")])
def test_an_alert_leads_to_its_record_beside_the_baseline(opened, tmp_path, width, dated, tick):
    record = modalfw.Record(chain.ambient(60), chain.FS)
    results = series(20, scaled("hz", [1, 0.9, 1, 1, 1], 17), dated=dated)
    run = modalfw.track((replace(result, record=record if dated else None) for result in results), baseline=12)
    run.report(tmp_path / "tracks.html")
    page = opened(tmp_path / "tracks.html", width)
    assert tick in page.locator("svg[aria-label='All modes']").text_content()

    page.get_by_role("link", name="fell by").first.click()
    evidence = page.locator("section:target")
    assert run.alerts[0].worst_record in evidence.inner_text()
    assert ("drawn from the modes" in evidence.inner_text()) != dated
    for title in ("Spectrum near mode 2", "Shape of mode 2"):
        chart = evidence.locator(f".plot:has(svg[aria-label='{title}'])")
        chart.scroll_into_view_if_needed()
        assert chart.locator(".legend span").all_inner_texts() == ["baseline", "this record"]
        assert chart.locator("svg.chart text").first.bounding_box()["height"] > 10
