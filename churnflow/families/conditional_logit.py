"""The conditional logit, on columns that describe the alternatives, such as each one's price."""

from churnflow.errors import InputError, did_you_mean
from churnflow.families.base import Family, Problem, Range, SearchSpace
from churnflow.learners import ConditionalLogit
from churnflow.options.studies import ChoiceOptions
from churnflow.schema.schema import Schema

JOINERS = "._ :-"


def conditional_logit(schema: Schema, options: ChoiceOptions) -> ConditionalLogit | None:
    """The conditional logit over the named attributes, or None if none are named."""
    if not options.attributes:
        if options.available:
            raise InputError(
                "--available belongs to the conditional logit: also give --attributes."
            )
        return None
    attributes = {prefix: _columns(prefix, schema) for prefix in options.attributes}
    available = _columns(options.available, schema) if options.available else None
    return ConditionalLogit(attributes, available)


def _columns(prefix: str, schema: Schema) -> list[str]:
    stem, columns = prefix.rstrip(JOINERS + "*"), []
    for label in schema.classes:
        spellings = [f"{stem}{joiner}{label}" for joiner in JOINERS]
        found = [name for name in spellings if schema.kinds.get(name) == "number"]
        if not found:
            raise InputError(
                f"{stem!r} needs a column of numbers for each class, and {spellings[0]!r} is not"
                f" among the features.{did_you_mean(spellings[0], schema.features)} If it was left"
                " out as constant, name it in --keep."
            )
        columns.append(found[0])
    return columns


def search_space(problem: Problem) -> SearchSpace | None:
    model = conditional_logit(problem.dataset.schema, problem.options)
    if model is None:
        return None
    return SearchSpace(
        lambda ridge: ConditionalLogit(**model.get_params() | {"ridge": ridge}),
        {"ridge": Range(0.1, 1000.0)},
        {"conditional logit": {"ridge": 1.0}},
    )


FAMILIES = [Family("CL", search_space)]
