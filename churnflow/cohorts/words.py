"""The terms of a retention report: its dates, its rates, and what churn means in it."""

from datetime import date

from churnflow.options.duration import Duration
from churnflow.schema.dates import spell_date
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.computed import Computed
from churnflow.text import listed, percent

PER = {
    Duration(days=1): "a day",
    Duration(days=7): "a week",
    Duration(months=1): "a month",
    Duration(months=3): "a quarter",
    Duration(months=12): "a year",
}


def per(horizon: Duration) -> str:
    """What follows a rate.

    >>> per(Duration(months=1)), per(Duration(days=90))
    ('a month', 'in 90 days')
    """
    return PER.get(horizon, f"in {horizon}")


def share(value: float) -> str:
    """A share as a percentage, which keeps a digit that counts where it is small.

    >>> share(0.3456), share(0.0004), share(0)
    ('34.6%', '0.04%', '0.0%')
    """
    return f"{value:.2%}" if 0 < value < 0.005 else f"{value:.1%}"


def day_in_words(day: float) -> str:
    found = date.fromisoformat(spell_date(day))
    return f"{found.day} {found:%b %Y}"


def days_in_words(first: float, end: float) -> str:
    """The days from `first` until before `end`, by their months if those are whole.

    >>> days_in_words(0, 31), days_in_words(0, 90), days_in_words(4, 369)
    ('Jan 1970', 'Jan to Mar 1970', '5 Jan 1970 to 4 Jan 1971')
    """
    start, last = day_in_words(first), day_in_words(end - 1)
    if start.startswith("1 ") and day_in_words(end).startswith("1 "):
        start, last = (each.partition(" ")[2] for each in (start, last))
    if start == last:
        return last
    return f"{start.removesuffix(last[-5:])} to {last}"


def during(days: str) -> str:
    """`days_in_words` as the start of a sentence.

    >>> during("Jan 1970"), during("Jan to Mar 1970")
    ('In Jan 1970', 'From Jan to Mar 1970')
    """
    return f"From {days}" if " to " in days else f"In {days}"


def churn_definition(recipe: Recipe) -> str:
    """Sentences on who is a customer, and what counts as churn."""
    label, horizon = recipe.label, recipe.horizon
    if label.is_of_purchases:
        lately = Duration(days=label.active) if label.active else horizon
        text = f"A customer has bought in the last {lately}, and churns by buying nothing"
        text += f" in the next {horizon}"
        if label.kind == "partial":
            text += f", or under {percent(label.share)} of their usual amount"
        return f"{text}."
    if label.kind == "event":
        text = f"A customer churns by having a row in {label.table!r} within {horizon}."
    else:
        text = _contract_definition(recipe)
    # The SQL itself may name customers, so only its columns are told.
    if where := Computed(recipe, label.table).counts:
        columns = f" by {listed(map(repr, sorted(where.inputs)))}" if where.inputs else ""
        text += f" Endings that the recipe sets aside{columns} are losses, but not churn."
    return text


def _contract_definition(recipe: Recipe) -> str:
    label, table = recipe.label, recipe.tables[recipe.label.table]
    text = f"A customer churns when their last contract in {label.table!r} ends"
    if table.notice:
        text += ", counted on the day of notice"
    if label.grace:
        text += f", unless another starts within {label.grace}"
    text += "."
    if table.trial_end:
        text += " Trials do not count."
    if label.due:
        text += f" The churn rate is of those whose term ends within {label.due} days."
    return text


def revenue_definition(recipe: Recipe) -> str:
    """A sentence on what a customer's revenue is."""
    if recipe.label.revenue:
        return (
            f"Revenue is the sum of {recipe.label.revenue!r} over a customer's running contracts."
        )
    return (
        f"Revenue is what a customer spent in the {recipe.horizon} before, less refunds, and is "
        f"held against as long a time after, or a year later."
    )
