"""A headless Chromium, driven through its DevTools pipe, and a slow link to put before a server."""

import base64
import contextlib
import json
import os
import queue
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path
from typing import Any

# Chromium takes commands on descriptor 3 and answers on 4.
_START = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
_FLAGS = ("--headless", "--no-sandbox", "--remote-debugging-pipe", "--enable-unsafe-swiftshader", "--no-proxy-server")


class Browser:
    def __init__(self, profile: Path) -> None:
        words = ["bash", "-c", _START, "chromium", *_FLAGS, "--disable-background-networking"]
        self._process = subprocess.Popen(
            [*words, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._unread = b""
        self._last_id = 0

    def close(self) -> None:
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def call(self, method: str, session: str | None = None, **parameters: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": parameters}
        self._process.stdin.write(json.dumps(command | ({"sessionId": session} if session else {})).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            while b"\0" not in self._unread:
                if not (more := os.read(self._process.stdout.fileno(), 1 << 20)):
                    raise RuntimeError("Chromium has ended")
                self._unread += more
            text, self._unread = self._unread.split(b"\0", 1)
            if (answer := json.loads(text)).get("id") == self._last_id:
                if "error" in answer:
                    raise RuntimeError(f"{method}: {answer['error']}")
                return answer["result"]


class Tab:
    def __init__(self, browser: Browser, url: str, width: int = 1480, height: int = 920, scale: float = 1) -> None:
        self.browser = browser
        self._target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = browser.call("Target.attachToTarget", targetId=self._target, flatten=True)["sessionId"]
        self.resize(width, height, scale)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.call("Page.navigate", url=url)

    def close(self) -> None:
        self.browser.call("Target.closeTarget", targetId=self._target)

    def call(self, method: str, **parameters: object) -> Any:
        return self.browser.call(method, self._session, **parameters)

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.scale = scale
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def evaluate(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(answer["exceptionDetails"])
        return answer["result"].get("value")

    def state(self) -> str | None:
        state: str | None = self.evaluate("document.body?.dataset.state")
        return state

    def mouse(self, kind: str, x: float, y: float, **more: object) -> None:
        """At a pixel of the canvas."""
        self.call("Input.dispatchMouseEvent", type=kind, x=(x + 0.5) / self.scale, y=(y + 0.5) / self.scale, **more)

    def png(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class SlowLink:
    """Forwards a port as ssh does, with a delay each way and a limit on the rate."""

    def __init__(self, port: int, round_trip: float = 0, bits_each_second: float = 1e12) -> None:
        self.bytes_carried = 0
        self._far_port, self._delay, self._rate = port, round_trip / 2, bits_each_second / 8
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends: list[socket.socket] = []
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Ends the connections that there are."""
        ends, self._ends = self._ends, []
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def close(self) -> None:
        self._ends.append(self._listener)
        self.cut()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._far_port))
                self._ends += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
                    threading.Thread(target=self._take, args=(source, line), daemon=True).start()
                    threading.Thread(target=self._deliver, args=(line, sink), daemon=True).start()

    def _take(self, source: socket.socket, line: "queue.SimpleQueue[tuple[float, bytes]]") -> None:
        busy_until = 0.0
        with contextlib.suppress(OSError):
            while piece := source.recv(16384):
                self.bytes_carried += len(piece)
                busy_until = max(busy_until, time.monotonic()) + len(piece) / self._rate
                line.put((busy_until + self._delay, piece))
        line.put((0, b""))

    @staticmethod
    def _deliver(line: "queue.SimpleQueue[tuple[float, bytes]]", sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            for due, piece in iter(line.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_WR)
