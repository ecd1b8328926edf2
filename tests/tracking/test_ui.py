"""What the printed links show in a browser. MLflow does not document its saved views."""

from dataclasses import dataclass

import pytest
from playwright.sync_api import Page, expect

from churnflow.tracking.views import newest_view
from tests.services import browser_page, churnflow_ui
from tests.tables import churners
from tests.tracking.follow_ups import follow_up, train

pytestmark = pytest.mark.services

DATA = "data.csv --target churn --id id"
SETTINGS = ("sampling_rate", "churner_weight", "mtry", "m")

PATIENCE = 120_000


@dataclass
class Browser:
    page: Page
    port: int

    def open(self, link, width=1280, height=800):
        assert f":{self.port}/" in link
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.goto("about:blank")  # a link that differs only after its # would load nothing
        self.page.goto(link)
        return self.page


@pytest.fixture(scope="module")
def browser(shared_workspace):
    shared_workspace.write("data.csv", churners(500))
    with churnflow_ui() as port, browser_page(1280, 800) as page:
        yield Browser(page, port)


def test_the_ui_opens_on_the_sorted_leaderboard(shared_workspace, browser):
    answer = shared_workspace.json(f"undersampling {DATA} --trees 10 --rates 0.5,0.9")
    assert newest_view(shared_workspace.client, browser.port) == answer["link"]
    page = browser.open(answer["link"])
    for column in "metrics.`auc_mean`", "tags.`as_good_as_best`", "tags.`p`":
        header = page.locator(f'.ag-header-cell[col-id="{column}"]')
        expect(header).to_be_in_viewport(ratio=0.99, timeout=PATIENCE)
    for place, row in enumerate(answer["leaderboard"]):
        cells = page.locator(f'.ag-row[row-index="{place}"]')
        expect(cells.get_by_text(row["name"], exact=True).first).to_be_visible(timeout=PATIENCE)

    page = browser.open(answer["views"]["run"])
    expect(page.get_by_text(answer["verdict"][:30])).to_be_visible(timeout=PATIENCE)


@pytest.mark.slow
def test_the_link_of_a_default_tune_shows_every_trial_by_its_settings(shared_workspace, browser):
    answer = shared_workspace.json(f"tune {DATA}")
    query = f"tags.mlflow.parentRunId = '{answer['run_id']}' AND tags.level = 'trial'"
    trials = {run.info.run_name: run.data for run in shared_workspace.runs(query)}
    page = browser.open(answer["link"], 1600, 3000)
    expect(page.get_by_text(f"{len(trials)} matching runs")).to_be_visible(timeout=PATIENCE)
    shown = []
    for place in range(len(trials)):
        row = page.locator(f'.ag-row[row-index="{place}"]')
        name = row.locator('[col-id*="Run Name"] a').first.inner_text()
        shown.append(name)
        for setting in SETTINGS:
            value = trials[name].params.get(setting)
            cell = row.locator(f'[col-id="metrics.`{setting}`"]')
            expect(cell).to_have_text(f"{float(value):g}" if value else "-")
    assert set(shown) == set(trials)
    figures = [trials[name].metrics["search_auc"] for name in shown]
    assert figures == sorted(figures, reverse=True)

    page = browser.open(answer["views"]["charts"], 1600, 6000)
    for family, setting in [("RF", "sampling_rate"), ("RF", "mtry"), ("RMNL", "m")]:
        values = [
            each.params[setting] for each in trials.values() if each.params["family"] == family
        ]
        assert len(set(values)) >= 3
        plots = page.locator(".js-plotly-plot", has=page.get_by_text(f"{family}/search_auc"))
        plot = plots.filter(has=page.locator(".xtitle").get_by_text(setting, exact=True))
        expect(plot.locator(".points .point")).to_have_count(len(values), timeout=PATIENCE)
    expect(page.locator(".parcoords .dimension").first).to_be_attached(timeout=PATIENCE)


def line(page, name):
    """The points of the first line of the chart whose title starts with `name`, by day."""
    card = page.get_by_test_id("experiment-view-compare-runs-card").filter(
        has_text=f"trend ({name})"
    )
    expect(card.locator(".points .point").first).to_be_attached(timeout=PATIENCE)
    drawn = card.locator(".js-plotly-plot").evaluate("plot => plot.data.find(each => each.y)")
    days = page.evaluate("times => times.map(time => new Date(time).toISOString())", drawn["x"])
    return {day[:10]: value for day, value in zip(days, drawn["y"], strict=True)}


def test_monitors_link_shows_the_trend_and_the_champion_is_registered(shared_workspace, browser):
    trained = train("crm")
    april = follow_up("models:/crm@champion", 4, control=0.4)
    follow_up("models:/crm@champion", 3, shift=1.0)
    march = follow_up("models:/crm@champion", 3)

    page = browser.open(march.link, 1440, 1200)
    for name in ("auc", "churn_rate"):
        figures = {"2025-03-01": march.realised[name], "2025-04-01": april.realised[name]}
        assert line(page, name) == pytest.approx(figures)
    assert line(page, "campaign_profit") == pytest.approx({"2025-04-01": april.campaign["profit"]})

    page = browser.open(march.views["periods"])
    periods = page.locator('.ag-cell[col-id="tags.`period`"]')
    expect(periods).to_have_text(["2025-04-01", "2025-03-01"], timeout=PATIENCE)

    experiment = march.link.partition("/runs")[0]
    page = browser.open(f"{experiment}/models/{trained.model_uri.removeprefix('models:/')}")
    expect(page.locator('a[href$="/models/crm/versions/1"]')).to_be_visible(timeout=PATIENCE)
