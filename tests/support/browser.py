"""A real Chromium, which can reach nothing but loopback."""

import json
import subprocess

from project import CHECKOUT
from services import chromium_options, node_modules, program

PHONE = {"viewport": {"width": 360, "height": 740}}


class Browser(subprocess.Popen):
    """One page of a Chromium, which programs/browser.cjs drives with Playwright."""

    def __init__(self):
        driver = CHECKOUT / "tests/support/programs/browser.cjs"
        command = [program("node"), driver, node_modules(), json.dumps(chromium_options())]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, script, argument=None):
        """Runs JavaScript in the driver, where `argument` is called `given`, and returns its value."""
        print(json.dumps({"script": script, "given": argument}, default=str), file=self.stdin, flush=True)
        reply = json.loads(self.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply.get("value")

    def open(self, place, **options):
        """Opens a URL or a file, and returns the page's text."""
        self.run("await open(...given)", [place if isinstance(place, str) else place.resolve().as_uri(), options])
        return self.text()

    def evaluate(self, expression):
        """Returns the value of an expression in the page."""
        return self.run("return page.evaluate(given)", expression)

    def text(self, selector="body"):
        """Returns the visible text of all that the selector matches."""
        return self.run("return (await page.locator(given).allInnerTexts()).join('\\n')", selector)

    def follow(self, selector):
        """Clicks the first match, and returns the text of the page that it leads to."""
        self.run("await Promise.all([page.waitForNavigation(), page.locator(given).first().click()])", selector)
        return self.text()

    def check_sound(self):
        """Asserts that the page made one request, raised no complaint, and fits the screen's width."""
        observed = self.run("return seen")
        assert (len(observed["requests"]), observed["complaints"]) == (1, []), observed
        assert self.evaluate("document.documentElement.scrollWidth <= innerWidth")
