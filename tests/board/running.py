"""A board in a folder of its own, and visitors that talk to it."""

import http.client
import json
import os
import re
import subprocess
import tempfile
import time
import unittest
import uuid
from urllib.parse import unquote, urlencode, urlsplit

PROGRAM = os.environ["BOARD"]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("the condition never came true")
        time.sleep(0.05)


def server_url(name):
    url = os.environ.get(f"IDT_{name.upper()}_URL")
    if not url:
        raise unittest.SkipTest(f"{name} was not started")
    return url


def control(action, name):
    subprocess.run([os.environ["IDT_SERVERS_COMMAND"], action, name], check=True)


def new_database(server):
    url, name = urlsplit(server_url(server)), "board_" + uuid.uuid4().hex
    subprocess.run(
        ["mariadb", "--no-defaults", f"-h{url.hostname}", f"-P{url.port}", f"-u{url.username}"],
        input=f"CREATE DATABASE {name}".encode(),
        env=os.environ | {"MYSQL_PWD": unquote(url.password)},
        check=True,
    )
    return url._replace(path=name).geturl()


class Board:
    def __init__(self, test, mysql="", redis=""):
        self.test = test
        self.folder = test.enterContext(tempfile.TemporaryDirectory())
        self.environment = os.environ | {"BOARD_MYSQL": mysql, "BOARD_REDIS": redis}
        self.process = None
        test.addCleanup(self.stop)

    def run(self, *arguments):
        command = [PROGRAM, *arguments, self.folder]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=60)

    def start(self):
        command = [PROGRAM, "--port", "0", self.folder]
        self.process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
        with self.process.stdout as output:
            self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", output.readline())[1])
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.test.assertEqual(self.process.wait(60), 0)
        self.process = None

    def crash(self):
        self.process.kill()
        self.process.wait()
        self.process = None


class Visitor:
    def __init__(self, board, keeps_cookies=True):
        self.board, self.keeps_cookies = board, keeps_cookies
        self.headers = {"User-Agent": uuid.uuid4().hex}

    def send(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.board.port, timeout=60)
        form = {"Content-Type": "application/x-www-form-urlencoded"} if body else {}
        connection.request(method, path, body, self.headers | form | headers)
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        connection.close()
        if self.keeps_cookies and reply.getheader("Set-Cookie"):
            self.headers["Cookie"] = reply.getheader("Set-Cookie").split(";")[0]
        return reply

    def api(self, path, method="GET", body=None, status=200):
        reply = self.send(method, "/api" + path, body)
        self.board.test.assertEqual(reply.status, status, reply.text)
        return json.loads(reply.text) if reply.text else None

    def post(self, title="Title", channel="general", author="Ada", body="Body", status=201):
        form = urlencode({"author": author, "title": title, "body": body})
        return self.api(f"/c/{channel}", "POST", form, status)

    def delete(self, post, status=303):
        self.api(f"/p/{post['slug']}/delete", "POST", status=status)

    def view(self, post):
        return self.api(f"/p/{post['slug']}")["views"]

    def titles(self, path="/c/general"):
        return [post["title"] for post in self.api(path)["posts"]]
