import os
import re

import pytest
from selenium import webdriver

from tests.helpers import LEAF, program, sabotage, start, wait_until

# Bokeh draws on a canvas, so the test reads what the page's plots were given to draw.
PLOTTED = """
const models = [...(window.Bokeh?.documents[0]?.all_models ?? [])];
const sources = models.filter(m => m.type == "ColumnDataSource");
return sources.flatMap(s => Object.values(s.data).flatMap(column => Array.from(column))).join(" ");
"""
BARS = """
const models = [...(window.Bokeh?.documents[0]?.all_models ?? [])];
const d = models.find(m => m.type == "ColumnDataSource" && "show-name" in m.data)?.data;
return Array.from(d?.name ?? [], (name, i) => [name, d.memory[i], d.all[i]]);
"""


def drawn(browser):
    """The numbers and the stages in the names on the page."""
    names = re.findall(r"\b(\d\d)_([a-z]+)", browser.execute_script(PLOTTED))
    return {part for name in names for part in name}


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    flags = "headless disable-gpu disable-background-networking window-size=1400,900"
    flags += " disable-component-update"
    for flag in [*flags.split(), "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


def test_the_dashboard_shows_the_stages_and_the_report_opens_offline(browser, text, tmp_path):
    report = tmp_path / "report.html"
    process = start(
        "basis", text, "--report", report, env=sabotage(tmp_path, hold="merge", leaf=LEAF)
    )
    try:
        printed = re.search(r"(http://127\.0\.0\.1:\d+)/status\S+", process.stderr.readline())
        wait_until(lambda: list(tmp_path.glob("holding-*")))
        for page in ("status", "graph", "groups"):
            browser.get(printed[0] if page == "status" else f"{printed[1]}/{page}")
            wait_until(lambda: {"99", "leaf", "merge", "basis"} <= drawn(browser), 40)
            if page == "status":
                bars = wait_until(lambda: browser.execute_script(BARS), 40)
                bars.sort(reverse=True)  # the numbers in their names count down
                stages = [name.partition("_")[2] for name, _, _ in bars]
                assert stages.index("leaf") < stages.index("merge") < stages.index("basis")
                name, done, total = bars[0]  # a stage of an earlier graph
                assert name.startswith("99_") and done == total > 0
            browser.save_screenshot(tmp_path / f"{page}.png")
    finally:
        browser.get("about:blank")  # a page that is left open goes on drawing
        (tmp_path / "release").touch()
        process.communicate()
    assert process.returncode == 0
    browser.get(report.as_uri())
    wait_until(lambda: "leaf" in drawn(browser), 40)
