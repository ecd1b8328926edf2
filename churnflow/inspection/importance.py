"""The columns that move a model's predictions most, and which way."""

import pandas as pd

from churnflow.data.dataset import Dataset
from churnflow.inspection.reasons import DRIVER_ROWS, dependence, drivers
from churnflow.metrics.weights import class_weights
from churnflow.model.deployable import Model
from churnflow.report.content import Table

SHOWN = 6


def drivers_table(model: Model, train: Dataset, base_rate: float | None, seed: int) -> Table:
    X = train.X
    if base_rate:
        weights = class_weights(train.y, base_rate)
        X = X.sample(DRIVER_ROWS, replace=True, weights=weights, random_state=seed)
    profiles = {profile.name: profile for profile in model.profiles}
    predict, risk_class, rows = model.ensemble.probabilities, model.task.risk_class, []
    for name, move in drivers(predict, X, seed).head(SHOWN).items():
        row = {"Column": name, "Weight": f"{100 * move:.1f}"}
        if risk_class is not None:
            risks = dependence(predict, X, profiles[name], seed)[risk_class]
            for heading, place in ("Riskiest", risks.argmax()), ("Safest", risks.argmin()):
                value = model.schema.spell(name, risks.index[place])
                row[heading] = f"{value} ({risks.iloc[place]:.1%})"
        rows.append(row)
    caption = (
        "Weight is how many points a customer's probability moves when the column is shuffled."
    )
    if risk_class is not None:
        caption += " In brackets is the mean risk if everyone had that value."
    caption += " These are associations, not causes."
    return Table("drivers", "Main drivers", pd.DataFrame(rows), caption)
