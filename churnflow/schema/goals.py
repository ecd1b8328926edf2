"""Whether a campaign's offer should prevent its outcome, as churn, or raise it, as a purchase."""

from churnflow.errors import InputError
from churnflow.io.raw_column import RawColumn
from churnflow.schema.classes import label_meaning, learn_classes, majority_share
from churnflow.schema.meanings import Meaning


def should_raise(outcome: RawColumn, positive: str | None, goal: str | None) -> bool:
    """Whether the positive label is wanted. It is the yes, unless `positive` names another.

    The outcome's words decide where no option does. One option that contradicts them may be a
    slip, and would turn the verdict round, so it takes both to overrule them.
    """
    if positive is not None and goal is not None:
        return goal == "raise"
    classes = learn_classes(outcome, positive, any_positive=False, yes_is_positive=True)
    if len(classes) > 2:
        return goal == "raise"
    other, label = classes
    meaning = label_meaning(outcome.name, label)
    found = f"{outcome.raw.name}: {label!r} in the target {outcome.name!r}"
    if goal is not None:
        if meaning is not Meaning.UNKNOWN and meaning.wanted != (goal == "raise"):
            raise InputError(
                f"{found} reads as {'a wanted' if meaning.wanted else 'an unwanted'} outcome, but"
                f" --goal is {goal}. Name the label to {goal} in --positive: {other} or {label}."
            )
        return goal == "raise"
    ask = "Give --goal raise if the offer should bring it about, and --goal prevent if not."
    if positive is not None:
        if meaning.wanted:
            raise InputError(f"{found} reads as a wanted outcome, not as churn. {ask}")
        return False
    # Churn is seldom the common outcome, so a common yes of unknown meaning may well be wanted.
    if meaning is Meaning.UNKNOWN and (share := majority_share(outcome, classes)):
        raise InputError(f"{found} is {share:.0%} of the rows, and may be wanted or not. {ask}")
    return meaning.wanted
