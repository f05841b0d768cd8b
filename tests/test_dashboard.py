import os
import re

import pytest
from selenium import webdriver

from tests.helpers import program, sabotage, start, wait_until

# Bokeh draws on a canvas, so the test reads what the page's plots were given to draw.
PLOTTED = """
const models = [...(window.Bokeh?.documents[0]?.all_models ?? [])];
const sources = models.filter(m => m.type == "ColumnDataSource");
return sources.flatMap(s => Object.values(s.data).flatMap(column => Array.from(column))).join(" ");
"""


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
        "basis", text, "--report", report, env=sabotage(tmp_path, hold="merge", leaf=60)
    )
    try:
        address = re.search(r"(http://127\.0\.0\.1:\d+)/status", process.stderr.readline())[1]
        wait_until(lambda: list(tmp_path.glob("holding-*")))
        for page in ("status", "graph", "groups"):
            browser.get(f"{address}/{page}")
            stages = {"L04_count", "L02_leaf", "L01_merge", "L00_basis"}
            wait_until(
                lambda s=stages: (
                    s <= set(re.findall(r"L\d\d_[a-z]+", browser.execute_script(PLOTTED)))
                ),
                40,
            )
            browser.save_screenshot(tmp_path / f"{page}.png")
    finally:
        (tmp_path / "release").touch()
        process.communicate()
    assert process.returncode == 0
    browser.get(report.as_uri())
    wait_until(lambda: "L02_leaf" in browser.execute_script(PLOTTED), 40)
