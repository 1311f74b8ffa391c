"""Drives the system's Chromium. The tests of one process share a browser and its tabs, which are slow to open."""

import atexit
import functools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

PHONE, DESKTOP = 390, 1280
PATIENCE_MS = 120_000  # only a test that fails waits this long, however busy the machine is


@functools.cache
def shared_browser() -> Browser:
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    playwright = sync_playwright().start()
    atexit.register(playwright.stop)
    expect.set_options(timeout=PATIENCE_MS)
    # Or it emulates a GPU on the CPU.
    flags = ["--disable-gpu", "--disable-software-rasterizer"]
    return playwright.chromium.launch(executable_path=chromium, args=flags)


@functools.cache
def shared_tab(width: int) -> tuple[Page, list[str]]:
    """The tab, and the list to which it adds its problems."""
    problems: list[str] = []
    page = shared_browser().new_page(offline=True, viewport={"width": width, "height": 800}, has_touch=width <= PHONE)
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    page.on("request", lambda request: None if request.url.startswith("file:") else problems.append(request.url))
    page.on("crash", lambda _: shared_tab.cache_clear())
    return page, problems


@contextmanager
def offline_page(width: int = DESKTOP, scheme: Literal["light", "dark"] = "light") -> Iterator[Page]:
    """A script error, a breach of the security policy or a request for anything but a file fails the test.

    The page is blank, and at a phone's width it has a touch screen. Earlier tests' init scripts stay in it.
    """
    page, problems = shared_tab(width)
    page.goto("about:blank")
    page.mouse.move(0, 0)
    page.emulate_media(color_scheme=scheme)
    problems.clear()
    yield page
    assert not problems


@contextmanager
def served_page(url: str, token: str | None, width: int = DESKTOP) -> Iterator[Page]:
    """Like offline_page, but signed in at the server at `url`, to which addresses are relative."""
    problems: list[str] = []
    with shared_browser().new_context(
        base_url=url,
        extra_http_headers={"Authorization": f"Bearer {token}"} if token else None,
        viewport={"width": width, "height": 800},
        has_touch=width <= PHONE,
    ) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("request", lambda request: None if request.url.startswith(f"{url}/") else problems.append(request.url))
        yield page
    assert not problems


def overflows(page: Page) -> bool:
    """Whether the page as a whole scrolls sideways."""
    return bool(page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth"))
