import json
import os
import subprocess


def strict_json(text):
    def refuse(token):
        raise ValueError(f"{token} is not JSON")

    return json.loads(text, parse_constant=refuse)


class Program:
    """Runs tensorloupe in a folder, with no display."""

    def __init__(self, executable, folder, device):
        self.executable, self.folder, self.device = executable, folder, device

    def command(self, *words):
        return [self.executable, *map(str, words), "--device", self.device]

    def run(self, *words, env=None, **options):
        plain = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "NO_COLOR", "TERM")}
        return subprocess.run(
            self.command(*words),
            cwd=self.folder,
            env=plain | (env or {}),
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )

    def __call__(self, *words, **options):
        done = self.run(*words, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *words):
        return strict_json(self(*words, "--json"))

    def error(self, *words, **options):
        done = self.run(*words, **options)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        return done.stderr
