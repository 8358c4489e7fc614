"""Who may use --web, and what it sends."""

import contextlib
import socket
from pathlib import Path

import numpy as np
import pytest
from page import UPGRADE, BareClient, ask

SIZE = {"type": "size", "width": 1200, "height": 800, "scale": 1, "hidden": False, "number": 1}


def test_only_the_token_from_the_same_origin_gets_in(serve):
    served = serve()
    port, token = served.port, served.url.split("=")[1]
    good, origin = f"/?token={token}", {"Origin": f"http://127.0.0.1:{port}"}
    assert len(token) == 32
    assert ask(port, good)[0] == ask(port, good, Host="localhost:9")[0] == 200
    assert ask(port, good, **origin, **UPGRADE)[0] == 101
    for extra in ({}, UPGRADE | origin):
        for target in ("/", "/?token=", good[:-1], good + "0", "/?token=" + token[::-1], "/x" + good):
            assert ask(port, target, **extra)[0] == 403
        for host in ("example.com", f"localhost.example.com:{port}", ""):
            assert ask(port, good, **extra | {"Host": host, "Origin": f"http://{host}"})[0] == 403
        for other in ("http://example.com", "null", "http://127.0.0.1:9"):
            assert ask(port, good, **extra | {"Origin": other})[0] == 403
    assert ask(port, good, **UPGRADE)[0] == 403
    assert token not in Path(f"/proc/{served.process.pid}/cmdline").read_text()
    assert serve().url.split("=")[1] != token
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", port))


def test_floods_are_cut_off_and_nonsense_is_passed_over(serve):
    served = serve()
    for flood in ([b" " * (17 << 20)], [{"received": 0}] * 20_000):
        client = BareClient(served.url)
        with contextlib.suppress(ConnectionError):
            for message in flood:
                client.send(message)
            assert client.receive()[0] in (1008, 1009)
    client = BareClient(served.url)
    for message in (b"{", [], {"type": "button", "button": 99, "down": True}, SIZE | {"width": -1e99, "scale": 0}):
        client.send(message)
    assert client.receive()[0]["size"] == [320, 800]


def test_a_port_that_is_taken_is_named(serve, executable, cli):
    port = serve().port
    cli.command = lambda *words: [executable, *map(str, words)]
    assert f"cannot listen on port {port}" in cli.error("--web", "--port", port)


@pytest.mark.parametrize("route", ["cpu", pytest.param("copy", marks=pytest.mark.gpu)])
def test_the_shades_arrive_whole_with_no_display(serve, tmp_path, route):
    levels = np.random.default_rng(0).integers(0, 1023, (300, 421))
    levels[0, :2] = 0, 1022
    np.save(tmp_path / "m.npy", levels.astype("f4") + 0.5)
    client = BareClient(serve("m.npy", "--range", "0:1023", route=route).url)
    client.send(SIZE)
    shades, is_final, owed = np.full(levels.shape, -1), False, 0
    while not is_final or owed or (shades < 0).any():
        header, data = client.receive()
        is_final, owed = header.get("isFinal", is_final), header["owed"]
        for x, y, width, height in (part["box"] for part in header["parts"] if part["kind"] == "tile"):
            high, pairs = np.split(np.frombuffer(data, "u1").astype(int), [width * height])
            low = np.stack([pairs & 7, pairs >> 3], 1).ravel()[: high.size]
            shades[y : y + height, x : x + width] = (high * 8 + low).reshape(height, width)
    np.testing.assert_array_equal(shades, levels)
