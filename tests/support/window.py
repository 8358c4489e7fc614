"""Drives the real window with a real pointer and keys, and reads the screen."""

import json
import os
import subprocess
import sys
import time

import numpy as np
from PIL import ImageGrab

HIDDEN_TK = "import tkinter; root = tkinter.Tk(); root.withdraw()"


class Window:
    def __init__(self, executable, folder, display, arguments, env=None, inherits_environment=True):
        self.display, self.log = display, folder / "frame.log"
        self.log.unlink(missing_ok=True)
        self.env = {k: v for k, v in os.environ.items() if k != "WAYLAND_DISPLAY"} | {"DISPLAY": display}
        self.env |= {"TENSORLOUPE_FRAME_LOG": str(self.log), "XDG_STATE_HOME": str(folder / "state")}
        self.env |= {"XDG_CONFIG_HOME": str(folder / "config")} | (env or {})
        ours = {
            k: v
            for k, v in self.env.items()
            if inherits_environment or k.startswith(("DISPLAY", "TENSORLOUPE_", "XDG_"))
        }
        self.xdotool("mousemove", 700, 5)
        self.process = subprocess.Popen([executable, *map(str, arguments)], cwd=folder, env=ours)
        try:
            self.wait(lambda: True)
            self.id = int(self.xdotool("search", "--onlyvisible", "--class", "tensorloupe").split()[-1])
            self.xdotool("windowmove", self.id, 0, 0, "windowfocus", self.id)
            self.move(701, 5)
        except BaseException:
            self.close()
            raise

    def close(self):
        self.process.kill()
        self.process.wait()

    def xdotool(self, *words):
        return subprocess.run(
            ["xdotool", *map(str, words)], env=self.env, check=True, capture_output=True, text=True
        ).stdout

    def frame(self):
        return json.loads(self.log.read_text()) if self.log.exists() else {"frame": 0, "idle": False}

    def rests_with(self, condition):
        """The condition reads the log again, so it counts only if no other frame came in between."""
        frame = self.frame()
        return frame["idle"] and condition() and self.frame()["frame"] == frame["frame"]

    def wait(self, condition, meanwhile=lambda: time.sleep(0.01)):
        """Until the window has nothing more to draw and the condition holds."""
        deadline = time.monotonic() + 60
        while not self.rests_with(condition):
            assert self.process.poll() is None, f"the window exited with {self.process.returncode}"
            assert time.monotonic() < deadline, f"timed out at {self.frame().get('texts')}"
            meanwhile()

    def send(self, *words, **waiting):
        self.xdotool(*words)
        # A frame under way may have missed the input. Moving the pointer in place makes sure that more follow.
        before = self.frame()["frame"]
        self.xdotool("mousemove_relative", 1, 0, "mousemove_relative", "--", -1, 0)
        self.wait(lambda: self.frame()["frame"] > before + 1, **waiting)

    def text(self, name):
        return self.frame()["texts"].get(name)

    def area(self, name):
        return self.frame()["areas"][name]

    def point(self, name, x=0.5, y=0.5):
        left, top, right, bottom = self.area(name)
        return int(left + x * (right - left)), int(top + y * (bottom - top))

    def cell(self, row, column, shape):
        """Where an element is, while the whole matrix is in sight."""
        return self.point("picture", (column + 0.5) / shape[1], (row + 0.5) / shape[0])

    def move(self, x, y):
        self.send("mousemove", x, y)

    def click(self, name):
        self.move(*self.point(name))
        self.send("click", 1)

    def drag(self, start, end, button=1):
        self.move(*start)
        self.send("mousedown", button)
        self.move(*end)
        self.send("mouseup", button)

    def scroll(self, notches):
        self.send("click", "--repeat", abs(notches), "--delay", 5, 4 if notches > 0 else 5)

    def keys(self, *keys):
        for key in keys:
            # Holds the modifiers across frames, as a person does.
            *modifiers, last = key.split("+")
            for modifier in modifiers:
                self.send("keydown", modifier)
            self.send("key", last)
            for modifier in modifiers:
                self.send("keyup", modifier)

    def enter(self, text):
        self.replace(text)
        self.keys("Return")

    def replace(self, text):
        """What is in the focused field."""
        self.keys("ctrl+a")
        # For a character that the keyboard lacks, xdotool remaps a key only briefly, which a busy window would miss.
        if text.isascii() and "\n" not in text:
            self.send("type", "--delay", 2, "--", text)
        else:
            self.paste(text)

    def write(self, field, text):
        self.click(field)
        self.replace(text)

    def paste(self, text):
        code = f"{HIDDEN_TK}; root.clipboard_append({text!a}); root.update(); print(flush=True); root.mainloop()"
        with subprocess.Popen([sys.executable, "-c", code], env=self.env, stdout=subprocess.PIPE) as owner:
            try:
                owner.stdout.readline()
                self.keys("ctrl+v")
            finally:
                owner.kill()

    def clipboard(self):
        code = f"{HIDDEN_TK}; print(root.clipboard_get(), end='')"
        return subprocess.check_output([sys.executable, "-c", code], env=self.env, text=True)

    def screen(self):
        return ImageGrab.grab(xdisplay=self.display).convert("RGB")

    def pixels(self, name="picture"):
        return np.asarray(self.screen().crop([int(edge) for edge in self.area(name)])).astype(int)

    def cell_colors(self, shape):
        """Each cell's colour, taken away from its digits and borders."""
        self.move(700, 5)
        picture = self.pixels()
        rows, columns = (
            ((np.arange(n) + 0.25) * size / n).astype(int) for n, size in zip(shape, picture.shape, strict=False)
        )
        return picture[np.ix_(rows, columns)]
