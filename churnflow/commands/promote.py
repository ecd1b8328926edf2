"""`promote` and `rollback`: the champion changes on evidence, and can be changed back."""

from churnflow.commands.result import CommandResult
from churnflow.data.later_tables import read_labelled
from churnflow.errors import InputError, StorageError
from churnflow.io.read import read_file
from churnflow.io.table import RawTable
from churnflow.model.deployable import Model
from churnflow.options.promote import PromoteOptions, RollbackOptions
from churnflow.options.run import RunOptions
from churnflow.progress import Progress
from churnflow.tracking.folders import ForeignModelError
from churnflow.tracking.foreign import load_any_model
from churnflow.tracking.registry import CHAMPION, Registry, open_registry
from churnflow.training.decisions import Decision
from churnflow.training.gate import AnyModel, evaluate_gate

MOST_JUDGEMENTS = 5


def promote_command(options: PromoteOptions, progress: Progress) -> CommandResult:
    if options.data is None and not options.force:
        raise InputError("The gate needs a labelled file: give --data, or do without by --force.")
    progress.begin("Applying the gate")
    with open_registry(options.name) as registry:
        registry.require(options.version)
        registry.recover()
        try:
            model = load_version(registry, options.version, trusted=options.trust_model)
        except ForeignModelError:
            if not options.force:
                raise
            model = None
        raw = None
        if options.data and isinstance(model, Model):
            raw = read_labelled(options.data, model.schema, options)
        elif options.data:
            raw = read_file(options.data, options, [options.target] if options.target else [])
        return put_to_gate(registry, options.version, model, raw, options)


def put_to_gate(
    registry: Registry,
    version: int,
    model: AnyModel | None,
    raw: RawTable | None,
    options: PromoteOptions | RunOptions,
) -> CommandResult:
    """If another promotion lands meanwhile, the version is judged again, against that champion."""
    for _ in range(MOST_JUDGEMENTS):
        champion = registry.alias(CHAMPION)
        if champion == version:
            decision = Decision(False, "It is the champion already.")
            return _result(registry, version, champion, decision, "refused")
        decision = _decision(registry, champion, model, raw, options)
        if result := record_outcome(
            registry, version, champion, decision, options.force, options.policy
        ):
            return result
    raise StorageError(
        f"The champion of {registry.name!r} changed {MOST_JUDGEMENTS} times while version"
        f" {version} was being judged, and it was not promoted. Give `promote` again later."
    )


def record_outcome(
    registry: Registry,
    version: int,
    champion: int | None,
    decision: Decision,
    force: bool,
    policy: str,
) -> CommandResult | None:
    """Record the decision and tell of it. None if the champion has been replaced meanwhile."""
    outcome = "forced" if force else "promoted" if decision.passed else "refused"
    if not registry.record_decision(version, champion, decision, outcome, policy):
        return None
    return _result(registry, version, champion, decision, outcome)


def _result(
    registry: Registry, version: int, champion: int | None, decision: Decision, outcome: str
) -> CommandResult:
    promoted = outcome != "refused"
    done = {"promoted": "is the new champion", "forced": "was forced in as champion"}
    summary = f"Version {version} of {registry.name} {done.get(outcome, 'was not promoted')}."
    gate = {"decision": outcome, "reason": decision.reason} | decision.figures
    fields = {"name": registry.name, "version": version, "promoted": promoted, "gate": gate}
    fields["champion"] = version if promoted else champion
    return CommandResult(
        fields, f"{summary} {decision.reason}", decision.warnings, refused=not promoted
    )


def load_version(registry: Registry, version: int, *, trusted: bool) -> AnyModel:
    if trusted:
        return load_any_model(registry.client, registry.uri(version))
    try:
        return registry.load(version)
    except ForeignModelError:
        raise ForeignModelError(
            f"Version {version} of {registry.name!r} is not churnflow's, and loading it runs its"
            " code. Give --trust-model to test it, or --force to do without the test."
        ) from None


def champion_of(
    registry: Registry, version: int | None, options: PromoteOptions | RunOptions
) -> AnyModel | None:
    if version is None:
        return None
    # Whoever names the champion in --against has already agreed to run its code.
    typed = options.against if isinstance(options, RunOptions) else ()
    own = {registry.uri(version), f"models:/{registry.name}@{CHAMPION}"}
    try:
        return load_version(registry, version, trusted=options.trust_model or bool(own & {*typed}))
    except ForeignModelError:
        raise
    except InputError as error:
        raise InputError(
            f"The champion of {registry.name!r} cannot be read, so only --force can replace it."
            f" {error}"
        ) from error


def _decision(
    registry: Registry,
    champion: int | None,
    model: AnyModel | None,
    raw: RawTable | None,
    options: PromoteOptions | RunOptions,
) -> Decision:
    if raw is None:
        return Decision(False, "No file was given to test it on.")
    if model is None:
        return Decision(False, "It is not churnflow's, and was not loaded.")
    try:
        rival = champion_of(registry, champion, options)
    except InputError:
        if not options.force:
            raise
        return Decision(False, "The champion could not be read.")
    try:
        return evaluate_gate(model, rival, raw, options, options)
    except InputError as error:
        if not options.force:
            raise
        return Decision(False, str(error))


def rollback_command(options: RollbackOptions, progress: Progress) -> CommandResult:
    with open_registry(options.name) as registry:
        removed, restored = registry.rollback()
    summary = f"Version {restored} of {options.name} is the champion again"
    summary += f", in place of {removed}." if removed else "."
    return CommandResult({"name": options.name, "champion": restored, "removed": removed}, summary)
