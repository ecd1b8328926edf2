import re
from html import escape

from sklearn.dummy import DummyClassifier

import churnflow
from churnflow.report.page import render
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
