import os
import socket

import pytest
from script import Script


@pytest.fixture
def listener(socket_path):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(socket_path))
        server.listen()
        server.settimeout(30)
        yield server


@pytest.fixture
def script(socket_path, executable, tmp_path):
    started = []

    def start(**options):
        env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k} | {"TENSORLOUPE_PROGRAM": executable}
        env |= {"XDG_STATE_HOME": str(tmp_path / "state"), "XDG_CONFIG_HOME": str(tmp_path / "config")}
        started.append(Script(env, **options))
        return started[-1]

    yield start
    for each in started:
        each.kill()
