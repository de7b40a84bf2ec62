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
        flags.append("--window-size=1400,900")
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
        const tabs = () => all(".mark").map((tab) => tab.textContent).join("");
        const select = document.querySelector("select");
        const view = (index) => {
            select.selectedIndex = index;
            select.dispatchEvent(new Event("change"));
            return tabs();
        };
        const latest = view(5);
        view(0);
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


def test_the_page_opens_at_the_first_fault_and_can_be_searched_and_zoomed(chain, browse):
    names = [*["EXP"] * 60, "CEIL", "LOGISTIC", *["EXP"] * 60, "TANH", "CEIL"]
    found = browse(
        nnshim.check(chain(*names, shape=(1, 3, 2, 2, 2))).to_html(),
        """
        const chosen = () => one(".chosen").id;
        const isInView = () => {
            const [box, view] = [".chosen", ".canvas"].map((selector) => one(selector).getBoundingClientRect());
            return box.top >= view.top && box.bottom <= view.bottom;
        };
        const result = { opened: [chosen(), isInView()] };
        result.fills = [0, 60, 61].map((index) => getComputedStyle(one(`#operator-${index} .body`)).fill);
        one("#next").click();
        result.next = chosen();
        one("input").value = "ceil";
        one("input").dispatchEvent(new Event("input"));
        result.searched = [one("output").textContent, chosen()];
        one("input").dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
        result.searched.push(chosen());
        const before = one(".graph").getBoundingClientRect().height;
        one("#out").click();
        result.zoomed = [one(".graph").getBoundingClientRect().height / before, isInView()];
        const strip = one(".overview");
        result.isMapped = strip.getContext("2d").getImageData(0, 0, strip.width, strip.height).data.some(Boolean);
        return result;
        """,
    )
    assert found["opened"] == ["operator-61", True]
    assert len(set(found["fills"])) == 3
    assert found["next"] == "operator-122"
    assert found["searched"] == ["2 found", "operator-60", "operator-123"]
    assert found["zoomed"] == [pytest.approx(1 / 1.4, abs=0.01), True]
    assert found["isMapped"]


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
