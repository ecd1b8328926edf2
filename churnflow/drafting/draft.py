"""The draft as YAML, with a comment on what to check."""

import os
import re
from contextlib import suppress
from datetime import date
from pathlib import Path

import pandas as pd
import yaml

from churnflow.drafting.guesses import Keys, customer_id, guess_label, guess_tables
from churnflow.drafting.profiles import Profile, profiles_of
from churnflow.errors import InputError
from churnflow.io.sql.write import OUR_COLUMNS
from churnflow.options.files import FileOptions
from churnflow.options.snapshot import SnapshotOptions
from churnflow.options.source import Database
from churnflow.redaction import with_password_variable
from churnflow.schema.dates import spell_date
from churnflow.schema.parsing import AmbiguityError

HISTORY_DAYS = 90
MOST_DAYS, FEWEST_DAYS = 730, 270
"""From the first cutoff to the end of the data."""
ADVICE = """\
# A draft, guessed from names, keys and dates. Check each line:
# - `term_end` is an end agreed in advance. An end that is written when it comes is `cancelled`.
# - `drop` must name each column that is filled in or changed after its row's date.
# - `grace` is the days within which a late renewal still counts.
"""


def draft_recipe(place: Path | Database, options: SnapshotOptions, home: Path) -> str:
    """`home` is the folder in which the recipe will lie."""
    profiles = profiles_of(place, options)
    profiles = {name: each for name, each in profiles.items() if not OUR_COLUMNS & set(each.kinds)}
    if not profiles:
        raise InputError(f"{place} has no tables to draft a recipe for.")
    id = options.id or customer_id(profiles)
    tables = guess_tables(profiles, id)
    label = guess_label(profiles, tables)
    is_short = label["kind"] == "contract" and "horizon" not in options.model_fields_set
    recipe = {
        "source": _source(place, home),
        **options.model_dump(
            mode="json", include=set(FileOptions.model_fields), exclude_defaults=True
        ),
        "id": id,
        "horizon": 30 if is_short else options.horizon,
        "cutoffs": {
            "from": _first_cutoff(profiles, tables, label["table"], options),
            "every": "month",
        },
        "label": label,
    }
    lines = [
        *map(_line, recipe.items()),
        "tables:",
        *(f"  {_line(each)}{_other_dates(profiles[each[0]], each[1])}" for each in tables.items()),
    ]
    lines += [
        f"  # {name!r} is left out: it has no rows, no way to a customer, or no date."
        for name in profiles
        if name not in tables
    ]
    return ADVICE + "\n".join(lines) + "\n"


def _line(pair: tuple[str, object]) -> str:
    style = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True, "width": 10**6}
    return str(yaml.safe_dump(dict([pair]), **style)).strip()[1:-1]


def _other_dates(table: Profile, keys: Keys) -> str:
    """A comment, where a date had to be chosen among several."""
    taken = [*keys.values(), *keys.get("drop", ())]
    others = [name for name in table.of_kind("date") if name not in taken]
    return f"  # other dates: {', '.join(map(repr, others))}" if others and "date" in keys else ""


def _source(place: Path | Database, home: Path) -> str:
    """As seen from `home`, and without a password."""
    if isinstance(place, Path):
        return str(place if place.is_absolute() else os.path.relpath(place, home))
    if local := re.fullmatch(r"(sqlite[\w+]*:///)(?!file:|\$|/)(.+)", place.url):
        return local[1] + os.path.relpath(local[2], home)
    return with_password_variable(place.url)


def _first_cutoff(
    profiles: dict[str, Profile], tables: dict[str, Keys], label: str, options: FileOptions
) -> date:
    """The first of a month, once every table has some history."""
    dated = {name: keys["date"] for name, keys in tables.items() if "date" in keys}
    own = profiles[label].span(dated.pop(label), options)
    firsts = [own.first]
    for name, column in dated.items():
        with suppress(AmbiguityError):
            firsts.append(profiles[name].span(column, options).first)
    ready = min(max(firsts) + HISTORY_DAYS, own.last - FEWEST_DAYS)
    day = max(
        ready, own.last - MOST_DAYS, own.first + min(HISTORY_DAYS, (own.last - own.first) // 4)
    )
    month: date = (pd.Timestamp(spell_date(day)) + pd.offsets.MonthBegin(0)).date()
    return month
