"""Take the README's pictures of the report and of `sediment browse`, from the demo's lakehouse."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from sediment_assets.engine.lakehouse.store import Store
from tests.integration.servers import free_port, program, running

DOCS = Path(__file__).parents[2] / "docs"
SEDIMENT = Path(sys.executable).with_name("sediment")


def main():
    assert Store(read_only=True).holds_demo, "pictures are of the demo alone; run `sediment demo`"
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()

        def take(name, address, width, height):
            page.set_viewport_size({"width": width, "height": height})
            page.goto(address)
            page.screenshot(path=DOCS / f"{name}.png")

        subprocess.run([SEDIMENT, "report", "html", "--out", folder], check=True)
        take("report", Path(folder, "report.html").as_uri(), 1100, 690)
        port = free_port()
        with running([SEDIMENT, "browse", "--port", str(port)], Path(folder, "log"), port):
            take("browse", f"http://127.0.0.1:{port}/session?id=reorder", 1240, 750)


if __name__ == "__main__":
    main()
