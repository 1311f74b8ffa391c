"""Takes the README's picture of the report that deploy/quickstart.sh leaves, without its tables.

Usage: .venv/bin/python docs/images/report.py [build/fleet.html]
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH = 1200
HERE = Path(__file__).resolve().parent

report = Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE.parents[1] / "build/fleet.html"
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 2000})
    page.goto(report.as_uri())
    page.locator("#failed, .rows").evaluate_all("tables => tables.forEach(table => table.remove())")
    height = page.locator(".flame").first.evaluate("graph => graph.getBoundingClientRect().bottom + 4")
    picture = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": height})
Image.open(io.BytesIO(picture)).quantize(method=Image.Quantize.FASTOCTREE).save(HERE / "report.png", optimize=True)
