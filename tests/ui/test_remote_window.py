"""A model on a server, in the window."""

import numpy as np
import pytest
from models import noise
from safetensors.numpy import save

ID = "hf://owner/model"
SMALL = noise(300, 200)


@pytest.fixture
def served(hub):
    others = {f"h.{i}.weight": noise(300, 200, seed=i) for i in range(1, 9)}
    hub.files = {"model.safetensors": save({"embed": np.ones((3000, 4096), "f4"), "h.0.weight": SMALL} | others)}
    return hub


def test_nothing_large_is_fetched_unasked(launch, served):
    window = launch(ID)
    assert (window.text("tensor"), np.float32(window.text("Max"))) == ("h.0.weight", pytest.approx(SMALL.max(), 1e-5))
    for key in ("F5", "F6", "F8"):
        window.keys(key)
        assert "MiB from the server" in window.text("fetch offer")
    assert served.bytes_sent < 2 * SMALL.nbytes
    window.keys("F5")
    window.click("Fetch")
    window.wait(lambda: served.bytes_sent > 48e6)
    assert window.text("fetch offer") is None
    window.keys("ctrl+s")
    assert window.text("obstacle") == "it is on a server"


def test_a_workspace_asks_first_and_holds_no_token(launch, served, tmp_path, monkeypatch):
    served.token = "hf_secret"
    monkeypatch.setenv("HF_TOKEN", served.token)
    window = launch()
    window.keys("ctrl+o")
    window.enter(ID)
    window.keys("ctrl+p")
    window.enter("Fill")
    window.enter("7")
    window.keys("ctrl+shift+w")
    window.enter("w.loupe")
    window.wait((tmp_path / "w.loupe").exists)
    window.close()
    assert (served.token in (tmp_path / "w.loupe").read_text(), served.bytes_sent < 1e6) == (False, True)
    served.requests.clear()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
    window = launch("w.loupe")
    assert (window.text("addresses"), served.requests) == (f"{ID}@{served.commit}", [])
    window.click("Fetch")
    window.wait(lambda: window.text("Max") == "7")


def test_a_file_that_changes_on_the_server_is_not_mixed_in(launch, served):
    window = launch(served.store_url + "/model.safetensors")
    served.files["model.safetensors"] = served.files["model.safetensors"][:-4] + bytes(4)
    window.click("tensor h.5.weight")
    assert "changed on the server" in window.text("failure")


def test_a_formula_says_what_it_fetches_and_leaving_a_tab_stops_it(launch, served):
    window = launch(ID)
    window.keys("e")
    window.send("type", "--", "embed * 2")
    assert "fetches up to 46.9 MiB" in window.text("formula note")
    window.keys("Escape", "F5")
    served.delay = 1
    window.move(*window.point("Fetch"))
    window.xdotool("click", 1, "sleep", 0.5)
    window.keys("F5")
    assert served.bytes_sent < 40e6
