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
    predict, (column, noun, highest, lowest), rows = (
        model.ensemble.explained,
        model.output.explained,
        [],
    )
    for name, move in drivers(predict, X, model.profiles, seed).head(SHOWN).items():
        row = {"Column": name, "Weight": f"{100 * move:.1f}"}
        if column is not None:
            risks = dependence(predict, X, profiles[name], seed)[column]
            for heading, place in (highest, risks.argmax()), (lowest, risks.argmin()):
                value = model.schema.spell(name, risks.index[place])
                row[heading] = f"{value} ({risks.iloc[place]:.1%})"
        rows.append(row)
    caption = (
        f"Weight is how many points a customer's {noun} moves if the value were a typical one."
    )
    if column is not None:
        caption += f" In brackets is the mean {noun} if everyone had that value."
    caption += " These are associations, not causes."
    return Table("drivers", "Main drivers", pd.DataFrame(rows), caption)
