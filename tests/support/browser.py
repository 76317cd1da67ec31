"""A real Chromium, which can reach nothing but loopback."""

import json
import subprocess

from project import CHECKOUT
from services import chromium_options, node_modules, program

PHONE = {"viewport": {"width": 360, "height": 740}}


class Browser(subprocess.Popen):
    def __init__(self):
        driver = CHECKOUT / "tests/support/programs/browser.cjs"
        command = [program("node"), driver, node_modules(), json.dumps(chromium_options())]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, script, given=None):
        print(json.dumps({"script": script, "given": given}, default=str), file=self.stdin, flush=True)
        reply = json.loads(self.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply.get("value")

    def open(self, place, **options):
        self.run("await open(...given)", [place if isinstance(place, str) else place.resolve().as_uri(), options])
        return self.text()

    def evaluate(self, expression):
        return self.run("return page.evaluate(given)", expression)

    def text(self, selector="body"):
        return self.run("return (await page.locator(given).allInnerTexts()).join('\\n')", selector)

    def follow(self, selector):
        self.run("await Promise.all([page.waitForNavigation(), page.locator(given).first().click()])", selector)
        return self.text()

    def check_sound(self):
        """One request, no complaint, and nothing off the side of the screen."""
        seen = self.run("return seen")
        assert (len(seen["requests"]), seen["complaints"]) == (1, []), seen
        assert self.evaluate("document.documentElement.scrollWidth <= innerWidth")
