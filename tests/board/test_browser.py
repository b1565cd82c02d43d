"""The pages in headless Chromium. BOARD_SCREENSHOTS names a folder for a picture of each."""

import base64
import http.client
import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from running import Board, Visitor, eventually

MARKUP = "</textarea></title>'\"><img src=x><script>document.title=1</script>&amp;{slug}"
SUBJECTS = [
    "Paging by cursor",
    "Why is my count ahead of the database?",
    "A leaderboard in 40 lines",
    "Café, naïveté, Ω",
]


class Browser:
    """The little of WebDriver that these tests need."""

    def __init__(self, test):
        self.driver = test.enterContext(
            subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True)
        )
        test.addCleanup(self.driver.terminate)
        started = (re.search(r"successfully on port (\d+)", line) for line in self.driver.stdout)
        self.port, self.session = int(next(filter(None, started))[1]), "/session"
        flags = "--headless --disable-quic --disable-background-networking --disable-component-update"
        options = {
            "binary": shutil.which("chromium"),
            "args": flags.split() + ["--no-sandbox"] * (os.geteuid() == 0),
        }
        self.session += (
            "/" + self.call("", capabilities={"alwaysMatch": {"goog:chromeOptions": options}})["sessionId"]
        )
        test.addCleanup(self.call, "", "DELETE")

    def call(self, path, method="POST", /, **arguments):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, self.session + path, json.dumps(arguments) if method == "POST" else None)
        reply = connection.getresponse()
        value = json.load(reply)["value"]
        connection.close()
        assert reply.status == 200, value
        return value

    def element(self, selector):
        (handle,) = self.call("/element", using="css selector", value=selector).values()
        return f"/element/{handle}"

    def evaluate(self, expression):
        return self.call("/execute/sync", script=f"return {expression}", args=[])

    def follow(self, selector):
        self.evaluate("window.before = true")
        self.call(self.element(selector) + "/click")
        eventually(lambda: self.evaluate("!window.before && document.readyState == 'complete'"))

    def fill(self, **fields):
        for name, text in fields.items():
            self.call(self.element(f"[name={name}]") + "/clear")
            self.call(self.element(f"[name={name}]") + "/value", text=text)

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll('{selector}')].map(e => e.value || e.textContent)"
        )

    def emulate(self, width, scheme):
        screen = {"width": width, "height": 720, "deviceScaleFactor": 1, "mobile": False}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.call("/goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params=media)


class InChromium(unittest.TestCase):
    def check_page(self, name):
        browser = self.browser
        self.assertEqual(browser.texts("script, img"), [])
        self.assertNotEqual(browser.evaluate("getComputedStyle(document.body).maxWidth"), "none")
        self.assertTrue(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"))
        if folder := os.environ.get("BOARD_SCREENSHOTS"):
            Path(folder, f"{name}.png").write_bytes(base64.b64decode(browser.call("/screenshot", "GET")))

    def test_a_visit(self):
        board = Board(self).start()
        browser = self.browser = Browser(self)
        browser.emulate(900, "light")
        browser.call("/url", url=f"http://127.0.0.1:{board.port}/")
        self.assertEqual(browser.texts(".empty"), ["No posts here yet."])
        browser.call(browser.element("summary") + "/click")
        self.check_page("empty")

        browser.fill(author=" ", title=MARKUP, body=f"{MARKUP}\n\n{'long' * 60}")
        browser.follow("button")
        self.assertEqual(browser.texts("[role=alert]"), ["The author must have 1 to 40 characters."])
        self.assertEqual(browser.texts("[name=title]"), [MARKUP])
        self.check_page("draft")
        browser.fill(author="<b>Ada</b>")
        browser.follow("button")
        browser.call("/refresh")
        self.assertEqual(browser.evaluate("document.title"), f"{MARKUP} · Board")
        self.assertEqual(
            browser.texts("h1, bdi, .views, .body"),
            [MARKUP, "<b>Ada</b>", "1 view", f"{MARKUP}\n\n{'long' * 60}"],
        )
        self.check_page("post")

        for n in range(22):
            post = Visitor(board).post(SUBJECTS[n % 4], author=("Grace", "Linus", "Min-jun")[n % 3])
            for _ in range(2 + n * 5 % 7):
                Visitor(board).view(post)
        browser.follow("header [href='/c/general']")
        self.assertEqual(browser.texts(".marker"), [f"#{n}" for n in range(23, 3, -1)])
        self.check_page("channel")
        browser.follow("[rel=next]")
        self.assertEqual(browser.texts("li a")[-1], MARKUP)
        self.check_page("older")

        eventually(lambda: len(Visitor(board).titles("/top?offset=20")) == 3)
        browser.emulate(380, "dark")
        browser.follow("header [href='/top']")
        self.check_page("top")
        browser.follow("[rel=next]")
        self.assertEqual(browser.texts(".marker"), ["21", "22", "23"])
        browser.follow("li:last-child a")
        self.check_page("narrow-post")
        browser.follow("button")
        browser.call("/back")
        browser.call("/refresh")
        self.assertEqual(browser.texts(".empty"), ["There is no such post."])
        self.check_page("missing")
