"""The window as --web serves it: in a real browser, and through a bare WebSocket."""

import io
import json
import os
import socket
import struct
import subprocess
import time
import urllib.parse
import zlib

from browser import Tab
from PIL import Image
from window import Window

MODIFIERS = {"alt": 1, "ctrl": 2, "shift": 8}
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9, "F5": 116}


class Served:
    def __init__(self, executable, folder, arguments):
        self.log = folder / "page.log"
        env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {"TENSORLOUPE_FRAME_LOG": str(self.log)}
        env |= {"XDG_STATE_HOME": str(folder / "page-state"), "XDG_CONFIG_HOME": str(folder / "page-config")}
        self.process = subprocess.Popen(
            [executable, *map(str, arguments), "--web"], cwd=folder, env=env, stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().strip()
        self.port = urllib.parse.urlsplit(self.url).port

    def close(self):
        self.process.kill()
        self.process.communicate()


class Page(Window):
    """With the desktop driver's names."""

    def __init__(self, served, browser, url=None, **size):
        self.process, self.log = served.process, served.log
        self.tab = Tab(browser, url or served.url, **size)
        self.at = (0, 0)
        self.wait(lambda: True)

    def close(self):
        self.tab.close()

    def rests_with(self, condition):
        return self.tab.state() == "exact" and super().rests_with(condition)

    def mouse(self, kind, **more):
        self.tab.mouse(kind, *self.at, **more)
        self.wait(lambda: True)

    def move(self, x, y, **more):
        self.at = (x, y)
        self.mouse("mouseMoved", **more)

    def click(self, name):
        self.move(*self.point(name))
        for kind in ("mousePressed", "mouseReleased"):
            self.mouse(kind, button="left", clickCount=1)

    def drag(self, start, end):
        self.move(*start)
        self.mouse("mousePressed", button="left", clickCount=1)
        self.move(*end, button="left", buttons=1)
        self.mouse("mouseReleased", button="left", clickCount=1)

    def scroll(self, notches):
        for _ in range(abs(notches)):
            self.mouse("mouseWheel", deltaX=0, deltaY=-120 if notches > 0 else 120)

    def press(self, chord):
        *held, key = chord.split("+")
        is_letter = len(key) == 1
        event = {"key": key, "code": "Key" + key.upper() if is_letter else key}
        event |= {"windowsVirtualKeyCode": ord(key.upper()) if is_letter else KEY_CODES[key]}
        event |= {"modifiers": sum(MODIFIERS[each] for each in held)}
        self.tab.call("Input.dispatchKeyEvent", type="keyDown", text=key if is_letter and not held else "", **event)
        self.tab.call("Input.dispatchKeyEvent", type="keyUp", **event | {"modifiers": 0})

    def keys(self, *chords):
        for chord in chords:
            self.press(chord)
            self.wait(lambda: True)

    def enter(self, text):
        self.keys("ctrl+a")
        self.tab.call("Input.insertText", text=text)
        self.keys("Enter")

    def screen(self):
        return Image.open(io.BytesIO(self.tab.png())).convert("RGB")


def ask(port, target, **headers):
    """The status, and the connection after the answer's header."""
    connection = socket.create_connection(("127.0.0.1", port), timeout=20)
    lines = [f"GET {target} HTTP/1.1", *(f"{k}: {v}" for k, v in ({"Host": f"127.0.0.1:{port}"} | headers).items())]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += connection.recv(1) or b"\r\n\r\n"
    return int(head.split()[1]), connection


UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": 13}
UPGRADE |= {"Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}


class BareClient:
    def __init__(self, url):
        parts = urllib.parse.urlsplit(url)
        status, self.socket = ask(parts.port, "/?" + parts.query, Origin=f"http://{parts.netloc}", **UPGRADE)
        assert status == 101
        self.file, self.received = self.socket.makefile("rb"), 0

    def send(self, message):
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        size = bytes([0x80 | len(body)]) if len(body) < 126 else b"\xff" + struct.pack(">Q", len(body))
        self.socket.sendall(b"\x81" + size + bytes(4) + body)

    def receive(self):
        """A packet's header and its parts' bytes, or the code with which the server closed."""
        kind, size = self.file.read(2)
        size = int.from_bytes(self.file.read({126: 2, 127: 8}[size]), "big") if size > 125 else size
        body = self.file.read(size)
        if kind == 0x88:
            return int.from_bytes(body[:2], "big"), None
        self.received += size
        self.send({"received": self.received})
        plain = zlib.decompress(body)
        end = 4 + int.from_bytes(plain[:4], "little")
        return json.loads(plain[4:end]), plain[end:]


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
