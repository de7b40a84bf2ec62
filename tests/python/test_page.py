"""The HTML report and the SVG picture, in a real browser where one is installed."""

import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import nnshim
import pytest
from nnshim.report import drawing

HOSTILE = "</title></script><img src=x onerror=alert(1)>\"'&\x01"


@pytest.fixture
def browse(tmp_path):
    """Opens a page, runs a function's body in it, and returns what that returns."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs chromium")

    def run(page, body):
        probe = f"<script>document.body.dataset.result = JSON.stringify((() => {{{body}}})())</script>"
        (tmp_path / "page.html").write_text(page.replace("</body>", f"{probe}</body>"), "utf-8")
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
        command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
        return json.loads(html.unescape(re.search(r'<body data-result="([^"]*)"', dom)[1]))

    return run


def test_the_page_works_and_names_stay_text(chain, browse):
    page = nnshim.check(chain("RELU", "EXP", "TANH", "x" + HOSTILE, label=HOSTILE, name="<b>.tflite")).to_html()
    found = browse(
        page,
        """
        const all = (selector) => [...document.querySelectorAll(selector)];
        const tabs = () => all(".partition").map((tab) => tab.textContent).join("");
        const latest = tabs();
        const select = document.querySelector("select");
        select.selectedIndex = 0;
        select.dispatchEvent(new Event("change"));
        all(".box")[3].dispatchEvent(new Event("click"));
        return {
            latest, oldest: tabs(), details: all("aside")[0].textContent, heading: all("h1")[0].textContent,
            fills: all(".body").map((box) => getComputedStyle(box).fill),
            outside: all("img, link, [src], [href]:not([href^='#'])").length, scripts: all("script").length,
        };
        """,
    )
    assert (found["latest"], found["oldest"]) == ("111\u00d7", "1\u00d72\u00d7")
    assert "Nothing runs it." in found["details"]
    assert HOSTILE[:-1] in found["details"]
    assert found["heading"] == "<b>.tflite"
    assert found["fills"][0] != found["fills"][3]
    assert (found["outside"], found["scripts"]) == (0, 2)


def test_the_picture_and_the_notebook_keep_names_as_text(chain):
    report = nnshim.check(chain("x" + HOSTILE, label=HOSTILE))
    picture = ElementTree.fromstring(drawing.picture(report))
    assert HOSTILE[:-1] in "".join(picture.itertext())
    fragment = report._repr_html_()
    assert "<table>" in fragment
    assert not re.search("<(img|script)", fragment)


def test_a_large_graph_is_drawn_around_its_most_serious_finding(chain, monkeypatch):
    monkeypatch.setattr(drawing, "MOST_DRAWN", 20)
    page = nnshim.check(chain(*["RELU"] * 50, "Mystery", *["RELU"] * 50)).to_html()
    assert page.count('id="operator-') == 20
    assert 'id="operator-50"' in page
    assert "shows 20 of 101" in page
