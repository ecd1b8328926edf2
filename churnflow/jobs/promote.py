"""`promote` and `rollback`: the champion changes on evidence, and can be changed back."""

from churnflow.data.reading import Export, read_file
from churnflow.errors import InputError
from churnflow.evaluation.progress import Progress
from churnflow.jobs.answer import Answer
from churnflow.model.deployable import Model
from churnflow.model.gate import Decision, judge
from churnflow.options.registry import PromoteOptions, RollbackOptions
from churnflow.options.search import RunOptions
from churnflow.tracking.registry import CHAMPION, Registry
from churnflow.tracking.store import open_store


def promote_job(options: PromoteOptions, progress: Progress) -> Answer:
    if options.data is None and not options.force:
        raise InputError("The gate needs a labelled file: give --data, or do without by --force.")
    progress.begin("Applying the gate")
    with open_store() as client:
        registry = Registry(client, options.name)
        registry.require(options.version)
        model = registry.load(options.version)
        export = read_file(options.data, options, [model.schema.target]) if options.data else None
        return put_to_gate(registry, options.version, model, export, options)


def put_to_gate(
    registry: Registry,
    version: int,
    model: Model,
    export: Export | None,
    options: PromoteOptions | RunOptions,
) -> Answer:
    """If another promotion lands meanwhile, the version is judged again, against that champion."""
    while True:
        champion = registry.alias(CHAMPION)
        if champion == version:
            decision, outcome = Decision(False, "It is the champion already."), "refused"
            break
        decision = Decision(False, "No file was given to test it on.")
        if export is not None:
            rival = registry.load(champion) if champion else None
            decision = judge(model, rival, export, options, options)
        outcome = "forced" if options.force else "promoted" if decision.passed else "refused"
        if registry.settle(version, champion, decision, outcome, options.policy):
            break

    promoted = outcome != "refused"
    done = {"promoted": "is the new champion", "forced": "was forced in as champion"}
    summary = f"Version {version} of {registry.name} {done.get(outcome, 'was not promoted')}."
    gate = {"decision": outcome, "reason": decision.reason} | decision.figures
    fields = {"name": registry.name, "version": version, "promoted": promoted, "gate": gate}
    fields["champion"] = version if promoted else champion
    return Answer(fields, f"{summary} {decision.reason}", refused=not promoted)


def rollback_job(options: RollbackOptions, progress: Progress) -> Answer:
    with open_store() as client:
        removed, restored = Registry(client, options.name).rollback()
    summary = f"Version {restored} of {options.name} is the champion again, in place of {removed}."
    return Answer({"name": options.name, "champion": restored, "removed": removed}, summary)
