"""`promote` and `rollback`: the champion changes on evidence, and can be changed back."""

from churnflow.commands.result import CommandResult
from churnflow.errors import InputError, StorageError
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.model.gate import Decision, evaluate_gate
from churnflow.options.registry import PromoteOptions, RollbackOptions
from churnflow.options.search import RunOptions
from churnflow.progress import Progress
from churnflow.tracking.registry import CHAMPION, Registry, open_registry

MOST_JUDGEMENTS = 5


def promote_command(options: PromoteOptions, progress: Progress) -> CommandResult:
    if options.data is None and not options.force:
        raise InputError("The gate needs a labelled file: give --data, or do without by --force.")
    progress.begin("Applying the gate")
    with open_registry(options.name) as registry:
        registry.require(options.version)
        registry.recover()
        model = registry.load(options.version)
        raw = read_file(options.data, options, [model.schema.target]) if options.data else None
        return put_to_gate(registry, options.version, model, raw, options)


def put_to_gate(
    registry: Registry,
    version: int,
    model: Model,
    raw: RawTable | None,
    options: PromoteOptions | RunOptions,
) -> CommandResult:
    """If another promotion lands meanwhile, the version is judged again, against that champion."""
    for _ in range(MOST_JUDGEMENTS):
        champion = registry.alias(CHAMPION)
        if champion == version:
            decision, outcome = Decision(False, "It is the champion already."), "refused"
            break
        decision = _decision(registry, champion, model, raw, options)
        outcome = "forced" if options.force else "promoted" if decision.passed else "refused"
        if registry.record_decision(version, champion, decision, outcome, options.policy):
            break
    else:
        raise StorageError(
            f"The champion of {registry.name!r} changed {MOST_JUDGEMENTS} times while version"
            f" {version} was being judged, and it was not promoted. Give `promote` again later."
        )

    promoted = outcome != "refused"
    done = {"promoted": "is the new champion", "forced": "was forced in as champion"}
    summary = f"Version {version} of {registry.name} {done.get(outcome, 'was not promoted')}."
    gate = {"decision": outcome, "reason": decision.reason} | decision.figures
    fields = {"name": registry.name, "version": version, "promoted": promoted, "gate": gate}
    fields["champion"] = version if promoted else champion
    return CommandResult(
        fields, f"{summary} {decision.reason}", decision.warnings, refused=not promoted
    )


def champion_of(registry: Registry, version: int | None) -> Model | None:
    try:
        return registry.load(version) if version else None
    except InputError as error:
        raise InputError(
            f"The champion of {registry.name!r} cannot be read, so only --force can replace it."
            f" {error}"
        ) from error


def _decision(
    registry: Registry,
    champion: int | None,
    model: Model,
    raw: RawTable | None,
    options: PromoteOptions | RunOptions,
) -> Decision:
    if raw is None:
        return Decision(False, "No file was given to test it on.")
    try:
        rival = champion_of(registry, champion)
    except InputError:
        if not options.force:
            raise
        return Decision(False, "The champion could not be read.")
    return evaluate_gate(model, rival, raw, options, options)


def rollback_command(options: RollbackOptions, progress: Progress) -> CommandResult:
    with open_registry(options.name) as registry:
        removed, restored = registry.rollback()
    summary = f"Version {restored} of {options.name} is the champion again"
    summary += f", in place of {removed}." if removed else "."
    return CommandResult({"name": options.name, "champion": restored, "removed": removed}, summary)
