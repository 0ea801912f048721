from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.data import program


@contextmanager
def chromium():
    path, flags = (
        program("chromium"),
        ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


def sign_in(page, server):
    page.goto(server.url)
    page.get_by_label("Admin token").fill(server.token)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()
