"""Drives the system's Chromium. The tests of one process share a browser, which is slow to start."""

import atexit
import functools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

PHONE, DESKTOP = 390, 1280


@functools.cache
def shared_browser() -> Browser:
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    playwright = sync_playwright().start()
    atexit.register(playwright.stop)
    return playwright.chromium.launch(executable_path=chromium)


@contextmanager
def offline_page(width: int = DESKTOP, scheme: Literal["light", "dark"] = "light") -> Iterator[Page]:
    """A script error, a breach of the security policy or a request for anything but a file fails the test.

    At a phone's width, the page has a touch screen.
    """
    problems: list[str] = []
    with shared_browser().new_context(
        offline=True, viewport={"width": width, "height": 800}, color_scheme=scheme, has_touch=width <= PHONE
    ) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("request", lambda request: None if request.url.startswith("file:") else problems.append(request.url))
        yield page
    assert not problems


def overflows(page: Page) -> bool:
    """Whether the page as a whole scrolls sideways."""
    return bool(page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth"))
