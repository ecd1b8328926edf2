from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from churnflow.report.charts import draw
from churnflow.report.content import BarChart, Heatmap, Line, LineChart

NAMES = [f"Wide words in a long name, {number}" for number in range(3)]
SHARES = pd.DataFrame(np.eye(3), pd.Index(NAMES, name="Bought"), pd.Index(NAMES, name="Predicted"))
LINES = [Line(name, np.array([0, 1e7]), np.array([0, 1e9]), "points") for name in NAMES]


@pytest.mark.parametrize(
    "chart",
    [
        LineChart("lines", "A title that goes on " * 5, "Across", "Up", LINES),
        BarChart("bars", "Bars", "Importance", SHARES),
        Heatmap("heatmap", "Confusion", SHARES),
    ],
    ids=lambda chart: chart.key,
)
def test_no_label_runs_off_a_chart(chart):
    pixels = imread(BytesIO(draw(chart)))
    assert (pixels[[0, -1]] == 1).all()
    assert (pixels[:, [0, -1]] == 1).all()
