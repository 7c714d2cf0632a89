"""Redraw docs/report.png, two views of the report of a simulated structure. It needs chromium."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import modalfw
from modalfw.simulation import simulate

WIDTH, HEIGHT = 1040, 826


def main() -> None:
    settings = {"structure": "truss", "load": "white", "first_hz": 2.0, "modes": 5, "noise": 0.05, "fs": 100}
    record, _ = simulate(3, sensors=10, duration_s=600, trouble="none", **settings)
    picture = Image.new("RGB", (2 * WIDTH + 2, HEIGHT), "#d9dee4")
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        report = Path(folder, "report.html")
        modalfw.identify(record.replace(name="Simulated truss")).report(report)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, reduced_motion="reduce")
        for column, anchor in enumerate(("", "#mode-1")):
            page.goto(report.as_uri() + anchor)
            picture.paste(Image.open(io.BytesIO(page.screenshot())), (column * (WIDTH + 2), 0))
    picture.save(Path(__file__).parents[1] / "docs" / "report.png", optimize=True)


if __name__ == "__main__":
    main()
