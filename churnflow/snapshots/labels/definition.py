"""A label's meaning in a line, by which a model tells its own outcomes from others."""

from hashlib import blake2b

from churnflow.io.headers import fold
from churnflow.snapshots.recipe.model import Recipe
from churnflow.snapshots.tables.computed import Computed


def label_definition(recipe: Recipe) -> str:
    """A line such as "contract in subscriptions; horizon 1 month; grace 30 days".

    It leaves out what picks the snapshot's rows, such as the cutoffs, and a single log's name,
    which is a file's. Stored models hold this text, so its wording must stay as it is.
    """
    label, table = recipe.label, recipe.tables[recipe.label.table]
    parts = {
        "horizon": recipe.horizon,
        "grace": label.grace,
        "share": label.share if label.kind == "partial" else None,
        "category": fold(label.category or "") if label.kind == "next" else None,
        "digits": label.category_digits if label.kind == "next" else None,
    }
    ends = {role: getattr(table, role) for role in ("term_end", "cancelled", "notice", "trial_end")}
    parts |= {role: fold(column) for role, column in ends.items() if column}
    parts["sql"] = _digest(recipe, [table.date, label.amount, label.quantity, *ends.values()])
    kind = label.kind if recipe.is_single_log else f"{label.kind} in {label.table}"
    return "; ".join([kind, *(f"{name} {value}" for name, value in parts.items() if value)])


def _digest(recipe: Recipe, columns: list[str | None]) -> str | None:
    """A digest of the SQL that bears on the label. The SQL is long, and may name customers."""
    computed = Computed(recipe, recipe.label.table)
    conditions = [each for each in (computed.where, computed.counts) if each]
    read = [*columns, *(name for each in conditions for name in each.inputs)]
    used = {fold(name) for name in read if name}
    made = [each for name, each in sorted(computed.columns.items()) if fold(name) in used]
    text = "".join(each.key + each.meaning for each in (*conditions, *made))
    return blake2b(text.encode(), digest_size=4).hexdigest() if text else None
