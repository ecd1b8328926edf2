import re
from html import escape

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.dummy import DummyClassifier

import churnflow
from churnflow.report.content import Headline, ReportContent, Section, Table
from churnflow.report.page import render
from tests.services import browser_page
from tests.tables import churners

HOSTILE = "<script>$x^{$ 顧客</script>"


def test_the_page_is_self_contained_and_users_text_stays_text():
    frame = churners(300).rename(columns={"noise": HOSTILE, "churn": "<b>churn"})
    result = churnflow.compare(frame, "<b>churn", {HOSTILE: DummyClassifier()})
    report = render(result.content)
    assert "<script" not in report.html
    assert "<b>" not in report.html
    assert escape(HOSTILE) in report.html
    assert set(re.findall(r'(?:src|href)="(\w+)', report.html)) == {"data"}
    assert set(report.images) == {"roc", "gains", "lift", "precision_recall"}
    assert all(image.startswith(b"\x89PNG") for image in report.images.values())
    assert f'<td class="best">{result.leaderboard["auc"][0]:.4f}</td>' in report.html


def page_with(frame):
    marks = {(0, frame.columns[1]): "good"}
    sections = [
        Section("RMNL_10 against m", "It has m = 4.", [Table("t", "Table", frame, marks=marks)])
    ]
    headlines = [Headline("wPCC", "15,120,599", "to 1")] * 4
    return render(ReportContent("Title", "", ["RF leads."], sections, headlines=headlines)).html


def test_the_terms_that_a_report_uses_are_spelled_out():
    first_screen, rest = page_with(pd.DataFrame({"a": ["GBM"], "b": 1})).split("</header>")
    assert re.findall("<dfn>(.*?)</dfn>", first_screen) == ["wPCC", "RF"]
    assert set(re.findall("<dfn>(.*?)</dfn>", rest)) == {"wPCC", "RF", "GBM", "m"}


CLIPPED = """() => [document.documentElement, ...document.querySelectorAll('.scroll')]
    .some(e => e.scrollWidth > e.clientWidth + 1)
    || [...document.querySelectorAll('.scroll')].some(e => e.scrollHeight > e.clientHeight + 1)"""


@pytest.mark.services
def test_nothing_is_cut_off_on_paper_or_on_a_phone():
    monitored = ["Measured", "95% from", "95% to", "Promised"]
    with browser_page(360, 740) as page:
        page.set_content(
            page_with(
                pd.DataFrame({"Metric": ["Top-decile lift"]} | dict.fromkeys(monitored, 12.3456))
            )
        )
        assert not page.evaluate(CLIPPED)

        page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
        page.emulate_media(media="print")
        page.set_content(
            page_with(pd.DataFrame(0.1234, range(80), [f"column_{n}" for n in range(16)]))
        )
        assert not page.evaluate(CLIPPED)
        expect(page.locator("td.good")).to_have_css("print-color-adjust", "exact")
