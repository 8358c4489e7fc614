"""Reports, as a real browser shows them."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from diffs import save_model
from models import llama, noise

NASTY = "</td><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">&amp;"
PROBE = """<iframe src="report.html" width="900" height="700" onload="const page = this.contentDocument;
document.body.textContent = JSON.stringify({
  title: page.title, heading: page.querySelector('h1').innerText,
  groups: [...page.querySelectorAll('summary')].map(each => each.innerText),
  cells: [...page.querySelectorAll('td')].map(each => each.textContent),
  widths: [...page.images].map(each => each.naturalWidth), scripts: page.scripts.length,
  overflows: page.documentElement.scrollWidth > 900})"></iframe>"""


def in_browser(folder):
    browser = shutil.which("chromium") or pytest.skip("no Chromium")
    (folder / "probe.html").write_text(PROBE)
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [browser, *options, *offline, f"--user-data-dir={folder / 'profile'}", (folder / "probe.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    page = json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))
    assert (page["scripts"], page["overflows"], page["title"] == "run") == (0, False, False)
    return page


def test_a_comparison_has_its_answer_groups_and_heatmaps(app):
    model = llama() | {NASTY: noise(8, 8), "scalar": np.float32(1), "empty": np.zeros((0, 3), np.float32)}
    save_model(app.folder / "a", model, hidden_act="<b>")
    changed = {NASTY: np.full((8, 8), np.nan, np.float32), "scalar": np.float32(2)}
    save_model(app.folder / "b", model | changed, hidden_act="<i>")
    result = json.loads(app.run("diff", "a", "b", "--html", "report.html", "--json").stdout)
    page = in_browser(app.folder)
    assert page["heading"] == "different" + result["sentence"]
    assert page["groups"][:3] == ["different" + reason for reason in result["reasons"]]
    assert (page["widths"], NASTY in page["cells"]) == ([300] * 6, True)
    assert str(app.folder) not in (app.folder / "report.html").read_text()


def test_a_check_has_its_sentence_and_groups_like_findings(cli):
    model = llama() | {NASTY: noise(8, 8)}
    for weight in [model[NASTY], *(model[name] for name in model if "mlp" in name)]:
        weight[1, 2] = np.nan
    save_model(cli.folder / "m", model)
    lines = cli.run("check", "m", "--html", "report.html").stdout.splitlines()
    assert lines[0].startswith("This model of 74.5 K values has 7 errors: nan in down_proj, gate_proj and up_proj")
    assert len(lines) == 3
    assert len(cli.run("check", "m", "--all").stdout.splitlines()) == 9
    page = in_browser(cli.folder)
    assert (page["heading"], len(page["groups"]), page["widths"]) == ("error" + lines[0], 1, [300])
    assert NASTY in page["cells"]
    assert "must end in .html" in cli.error("check", "m", "--html", "m/model.safetensors")
