"""A headless Chromium that keeps its console and its requests."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import need, run

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,1300",
]


class Browser:
    def __init__(self, driver, actions):
        self.driver, self.actions = driver, actions

    def open(self, trace, status=0):
        self.path = Path("page.html").resolve()
        run("sysprof-report", "--html", self.path, trace, status=status)
        self.driver.get("about:blank")
        self.driver.get_log("performance")
        self.driver.get(self.path.as_uri())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def move(self, element, x, y):
        """To shares of its width and height."""
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        offset = ((x - 0.5) * element.size["width"], (y - 0.5) * element.size["height"])
        return self.actions(self.driver, duration=0).move_to_element_with_offset(element, *offset)

    def hover(self, element, x, y):
        self.move(element, x, y).perform()
        return self.one("#tip").text

    def assert_quiet(self):
        assert self.driver.get_log("browser") == []
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
        urls = {request["request"]["url"].split("#")[0] for request in sent}
        assert urls - {"data:,"} == {self.path.as_uri()}


@contextlib.contextmanager
def start_browser():
    need("chromedriver", "chromium-driver")
    webdriver = pytest.importorskip(
        "selenium.webdriver", reason="python3-selenium is not installed"
    )
    options = webdriver.ChromeOptions()
    for flag in FLAGS + ([] if os.geteuid() else ["--no-sandbox"]):  # it has none for root
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield Browser(driver, webdriver.ActionChains)
