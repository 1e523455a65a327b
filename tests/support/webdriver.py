"""Firefox and WebKit as Debian ships them, through the few WebDriver commands that tests need.

Playwright drives only its own builds of these two.
"""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import requests

from benchmarks.services import free_port, wait_until
from tests.conftest import lacking

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # The standard's key for a reference to an element.
ARROW_LEFT, ARROW_RIGHT = "\ue012", "\ue014"


class Browser:
    def __init__(self, address):
        self.address = address

    def command(self, path, body=None, method="POST"):
        reply = requests.request(method, self.address + path, json=body, timeout=60)
        assert reply.ok, reply.text
        return reply.json()["value"]

    def open(self, url):
        self.command("/url", {"url": url})

    def evaluate(self, expression):
        return self.command("/execute/sync", {"script": f"return {expression}", "args": []})

    def wait_for(self, selector, text=""):
        def is_there():
            with suppress(AssertionError):  # The page may be on its way out.
                return self.evaluate(f"document.querySelector({selector!r})?.textContent.includes({text!r})")

        wait_until(is_there, f"“{text}” in {selector}", 30)

    def click(self, selector):
        element = self.command("/element", {"using": "css selector", "value": selector})[ELEMENT]
        self.command(f"/element/{element}/click", {})

    def press(self, key):
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self.command("/actions", {"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]})


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(f"{names[0]} is not installed")


def _firefox(port):
    options = {"binary": _program("firefox-esr", "firefox"), "args": ["-headless"]}
    return [_program("geckodriver"), f"--port={port}", "--websocket-port=0"], {"moz:firefoxOptions": options}


def _webkit(port):
    return [_program("xvfb-run"), "--auto-servernum", _program("WebKitWebDriver"), f"--port={port}"], {}


@contextmanager
def launched(name, home):
    port = free_port()
    command, capabilities = {"firefox": _firefox, "webkit": _webkit}[name](port)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    driver = subprocess.Popen(command, env=os.environ | {"HOME": str(home)}, start_new_session=True, **quiet)
    browser = Browser(f"http://127.0.0.1:{port}")

    def is_listening():
        with suppress(requests.ConnectionError):
            return browser.command("/status", method="GET")

    try:
        wait_until(is_listening, f"the driver of {name}", 30)
        session = browser.command("/session", {"capabilities": {"alwaysMatch": capabilities}})
        browser.address += f"/session/{session['sessionId']}"
        yield browser
        browser.command("", method="DELETE")
    finally:
        os.killpg(driver.pid, signal.SIGTERM)
        driver.wait()
