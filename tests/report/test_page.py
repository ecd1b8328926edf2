import re
from html import escape

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.dummy import DummyClassifier

import churnflow
from churnflow.notices import Notice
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


def page_with(frame, folded=False):
    table = Table("t", "Table", frame, marks={(0, frame.columns[1]): "good"})
    sections = [Section("RMNL_10 against m", "It has m = 4.", [table], folded=folded)]
    headlines = [Headline("wPCC", "15,120,599", "to 1")] * 4
    return render(ReportContent("Title", "", ["RF leads."], sections, headlines=headlines)).html


def test_the_terms_that_a_report_uses_are_spelled_out():
    first_screen, rest = page_with(pd.DataFrame({"a": ["GBM"], "b": 1})).split("</header>")
    assert re.findall("<dfn>(.*?)</dfn>", first_screen) == ["wPCC", "RF"]
    assert set(re.findall("<dfn>(.*?)</dfn>", rest)) == {"wPCC", "RF", "GBM", "m"}


CLIPPED = """() => [document.documentElement, ...document.querySelectorAll('.scroll')]
    .some(e => e.scrollWidth > e.clientWidth + 1)
    || [...document.querySelectorAll('.scroll')].some(e => e.scrollHeight > e.clientHeight + 1)"""


def test_each_part_of_the_first_screen_is_text_and_is_said_once():
    caveat, remark = Notice("doubt", f"Doubt {HOSTILE} --force."), f"Remark {HOSTILE}."
    wide = pd.DataFrame({f'" onclick="{HOSTILE}{number}': [HOSTILE] for number in range(6)})
    content = ReportContent(
        "Title",
        "",
        [f"Verdict {HOSTILE}."],
        [Section("More", remark, [Table("t", "Table", wide)])],
        warnings=[Notice("doubt", "Doubt again."), Notice("other", "Warning.")],
        facts={HOSTILE: HOSTILE},
        caveats=[caveat],
        remarks=[remark, "Aside."],
    )
    html = render(content).html
    assert "<script" not in html
    assert '" onclick' not in html
    said = re.findall(r"Doubt|Verdict|Remark|Aside|Warning\.|More", html)
    assert said == ["Doubt", "Verdict", "Aside", "Warning.", "More", "Remark"]


SMALLEST_TYPE = """() => Math.min(...[...document.querySelectorAll('td, p')]
    .map(e => parseFloat(getComputedStyle(e).fontSize)))"""


@pytest.mark.services
def test_nothing_is_cut_off_on_paper_or_on_a_phone():
    figures = {f"Figure {number}": "-12,345 (-23,456 to -1,234)" for number in range(6)}
    with browser_page(360, 740) as page:
        page.set_content(page_with(pd.DataFrame({"Plan": ["basic", "plus"]} | figures)))
        assert not page.evaluate(CLIPPED)
        assert page.evaluate(SMALLEST_TYPE) >= 13

        wide = pd.DataFrame(0.1234, range(80), [f"column_{n}" for n in range(16)])
        page.set_content(page_with(wide, folded=True))
        expect(page.locator("td.good")).to_be_hidden()
        page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
        page.emulate_media(media="print")
        assert page.evaluate("document.querySelector('td.good').checkVisibility()")
        assert not page.evaluate(CLIPPED)
        expect(page.locator("td.good")).to_have_css("print-color-adjust", "exact")
