"""`tacit ui`, servers for it to use, and Chromium from PATH."""

import contextlib
import json
import os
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
def running(program, *arguments, env=None, **pipes):
    env = {name: value for name, value in os.environ.items() if not name.startswith("TACIT_")} | (env or {})
    with subprocess.Popen([BINARIES / program, *arguments], text=True, env=env, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def dashboard(*arguments, **env):
    with running("tacit", "ui", "--json", *arguments, env=env, stdout=subprocess.PIPE) as process:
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


@pytest.fixture
def hung():
    """A page's address, and the socket of its server, which never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        with dashboard("--server", f"http://127.0.0.1:{listener.getsockname()[1]}") as url:
            yield url, listener


@pytest.fixture
def secured(tmp_path):
    """Starts pages for a server with a token and TLS. Keywords replace their variables, which are right."""
    certificate, key, token = tmp_path / "cert.pem", tmp_path / "key.pem", "0123456789abcdef" * 4
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tacit"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True)
    flags = ["--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key]
    with (
        running("analytics-server", *flags, env={"TACIT_TOKEN": token}, stderr=subprocess.PIPE) as server,
        contextlib.ExitStack() as pages,
    ):
        address = next(word for line in server.stderr for word in line.split() if word.startswith("https://"))
        right = {"TACIT_TOKEN": token, "TACIT_CA_FILE": str(certificate)}
        yield lambda **changes: pages.enter_context(dashboard("--server", address, **right | changes))


@pytest.fixture
def tacit(tmp_path):
    """Runs the command in `tmp_path`."""
    return lambda *arguments: subprocess.run([BINARIES / "tacit", *arguments], cwd=tmp_path, check=True)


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
