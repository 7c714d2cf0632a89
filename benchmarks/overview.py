"""`index.html` of a large fleet: CPU time to write it, its size, and the time to open and filter it in chromium."""

import argparse
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

import modalfw
from modalfw.fleet.index import folder_entries, save_index
from modalfw.simulation import simulate

DISTINCT = 20
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def browser_seconds(page_file: Path) -> tuple[float, float]:
    """The CPU time of the page's thread until it is painted, and for one filter."""
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def spent() -> float:
            page.evaluate(PAINTED)
            return next(
                one["value"] for one in session.send("Performance.getMetrics")["metrics"] if one["name"] == "ThreadTime"
            )

        page.goto(page_file.as_uri())
        opened = spent()
        page.fill("#filter", "bridge-77")
        return opened, spent() - opened


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[100, 10_000])
    print("| Records | Reading the results (s) | Writing the page (s) | kB | Opening it (s) | Filtering (s) |")
    print("|---:" * 6 + "|")
    results = [modalfw.identify(simulate((5, index)).record) for index in range(DISTINCT)]
    for count in parser.parse_args().records:
        with TemporaryDirectory() as name:
            folder = Path(name)
            for index in range(count):
                path = folder / f"bridge-{index}.json"
                results[index].save(path) if index < DISTINCT else path.hardlink_to(
                    folder / f"bridge-{index % DISTINCT}.json"
                )
            start = time.process_time()
            entries = list(folder_entries(folder, folder))
            read = time.process_time()
            page = save_index(entries, folder)
            cells = [f"{read - start:.2f}", f"{time.process_time() - read:.2f}", f"{page.stat().st_size // 1000:,}"]
            print(f"| {count:,} | {' | '.join(cells + [f'{seconds:.2f}' for seconds in browser_seconds(page)])} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
