"""`tacit ui`, a server behind a recording relay, and Chromium from PATH."""

import contextlib
import json
import shutil
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
BINARIES = ROOT / "target/debug"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=120_000)


@contextlib.contextmanager
def running(program, *arguments, **pipes):
    with subprocess.Popen([BINARIES / program, *arguments], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def dashboard(*arguments):
    with running("tacit", "ui", "--json", *arguments, stdout=subprocess.PIPE) as process:
        yield json.loads(process.stdout.readline())["url"]


@pytest.fixture(scope="session")
def url():
    with dashboard() as url:
        yield url


@pytest.fixture
def relayed():
    """A page's address, and all the bytes that reach its server."""
    received = bytearray()

    def pump(source, sink, record):
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 16):
                record.extend(piece)
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                threading.Thread(target=pump, args=(self.request, upstream, received), daemon=True).start()
                pump(upstream, self.request, bytearray())

    with (
        running("analytics-server", "--listen", "127.0.0.1:0", stderr=subprocess.PIPE) as server,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay,
    ):
        port = int(next(line for line in server.stderr if "http://" in line).split("127.0.0.1:")[1].split()[0])
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        with dashboard("--server", f"http://127.0.0.1:{relay.server_address[1]}") as url:
            yield url, received
        relay.shutdown()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH; install it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser, url):
    """The page with the sample open. A script error or a breach of the page's policy fails the test."""
    page, faults = browser.new_page(viewport={"width": 1100, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.goto(url)
    expect(page.locator("#table .result")).to_contain_text("569 rows")
    yield page
    page.close()
    assert not faults
