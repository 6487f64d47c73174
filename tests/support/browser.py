"""JupyterLab in a real Chromium."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

TOKEN = "test-token"
expect.set_options(timeout=40_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def chromium_page(**options):
    """A page that records, and blocks, every request that would leave this machine."""
    names = (os.getenv("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(filter(None, map(shutil.which, names))))
        page = browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options).new_page()
        page.set_default_timeout(40_000)
        page.outside_requests = []

        def block(route):
            page.outside_requests.append(route.request.url)
            route.abort()

        page.context.route(lambda url: url.startswith("http") and "//127.0.0.1" not in url, block)
        yield page
        browser.close()


def screenshot(page, name):
    """For a person to look at, if SCREENSHOTS names a folder."""
    if folder := os.getenv("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


@contextlib.contextmanager
def jupyter(arguments, cwd, *, dark=False, **environment):
    """Runs `python ARGUMENTS --port N` with settings of its own, and gives its address."""
    port = free_port()
    with tempfile.TemporaryDirectory() as private:
        settings = Path(private, "lab/user-settings/@jupyterlab")
        for name, text in {
            "apputils-extension/themes": f'{{"theme": "JupyterLab {"Dark" if dark else "Light"}"}}',
            "notebook-extension/tracker": '{"windowingMode": "none"}',
        }.items():
            (settings / name).parent.mkdir(parents=True)
            (settings / f"{name}.jupyterlab-settings").write_text(text)
        environment |= {"JUPYTER_TOKEN": TOKEN, "JUPYTER_CONFIG_DIR": private, "JUPYTER_RUNTIME_DIR": private}
        command = [
            *([] if os.path.isabs(arguments[0]) else [sys.executable]),
            *arguments,
            "--no-browser",
            "--port",
            str(port),
        ]
        with open(Path(private, "log"), "w") as log:
            server = subprocess.Popen(command, cwd=cwd, env=os.environ | environment, stdout=log, stderr=log)
        try:
            for _ in range(600):
                assert server.poll() is None, Path(private, "log").read_text()
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.send_signal(signal.SIGTERM)
            server.wait(60)


def course_lab(folder, **options):
    return jupyter(["-m", "course_utils", "lab", str(folder)], folder.parent, **options)


class NotebookPage:
    def __init__(self, page):
        self.page = page
        self.cells = page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Cell")
        self.wait_until_idle()

    @classmethod
    def open(cls, page, address, path):
        page.goto(f"{address}/lab/tree/{path}?token={TOKEN}&reset")
        return cls(page)

    def wait_until_idle(self):
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")

    def cell(self, text):
        return (
            self.cells.filter(has=self.page.locator(".jp-Cell-inputWrapper", has_text=text))
            .and_(self.page.locator(".jp-CodeCell"))
            .first
        )

    def run(self, cell, source=None):
        """Run a cell, after typing `source` over what it holds. Gives its output area."""
        if source is None:
            cell.evaluate("cell => cell.focus()")
        else:
            cell.locator(".cm-content").click()
            self.page.keyboard.press("ControlOrMeta+a")
            self.page.keyboard.insert_text(source)
        self.page.keyboard.press("ControlOrMeta+Enter")
        self.page.wait_for_timeout(150)
        self.wait_until_idle()
        return cell.locator(".jp-OutputArea")

    def menu(self, name, item):
        self.page.get_by_role("menuitem", name=name, exact=True).click()
        self.page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()

    def run_all(self, timeout=300_000):
        self.menu("Run", "Run All Cells")
        self.page.wait_for_timeout(500)
        expect(self.page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0, timeout=timeout)
        self.wait_until_idle()

    def save(self):
        with self.page.expect_response(lambda response: response.request.method == "PUT" and ".ipynb" in response.url):
            self.menu("File", "Save Notebook")
