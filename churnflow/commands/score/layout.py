"""The columns of the list as it is written, and their order."""

import pandas as pd

from churnflow.commands.score.ranked_file import RankedFile
from churnflow.commands.score.reasons import reasons_for
from churnflow.commands.score.scored_file import ScoredFile
from churnflow.lists import columns


def as_written(ranked: RankedFile, file: ScoredFile) -> pd.DataFrame:
    """Add the reasons and the window, and drop the columns that only ranking needed."""
    listed, options, window = ranked.listed, file.options, ranked.window
    if not options.id:
        listed.insert(0, columns.ROW, listed.index + 1)
    if options.reasons and len(listed):
        listed = listed.join(reasons_for(file, listed.index))
    unwritten = [columns.KEY, columns.PERIOD, columns.ARM, columns.BARRED]
    if not ranked.has_controls:  # readers take the value for the mark of an arm
        unwritten.append(columns.VALUE)
    if not listed.get(columns.ALREADY_CHURNED, pd.Series()).any():
        unwritten.append(columns.ALREADY_CHURNED)
    if file.period_error and file.period_column not in options.carry:
        unwritten.append(file.period_column or "")
    listed = listed.drop(columns=unwritten, errors="ignore")
    if columns.WHY_NOT in listed:
        listed[columns.WHY_NOT] = listed.pop(columns.WHY_NOT)
    if window.source == columns.AS_OF and columns.AS_OF not in listed:
        listed[columns.AS_OF] = str(window)
    if ranked.has_controls or file.model.schema.label.horizons:
        listed[columns.WINDOW_END] = window.until
    return listed
