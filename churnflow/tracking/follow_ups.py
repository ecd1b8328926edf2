"""A follow-up in MLflow: how the list of one period and one model version turned out."""

from collections.abc import Mapping

from mlflow import entities
from mlflow.entities.model_registry import ModelVersion

from churnflow.tracking.failures import DENIED, ignoring
from churnflow.tracking.models import is_logged
from churnflow.tracking.registry import Registry, versions_of
from churnflow.tracking.runs import Run


def log_follow_up(
    run: Run, model_id: str | None, metrics: Mapping[str, float], tags: Mapping[str, str]
) -> str | None:
    """Log a follow-up on its run and its model's versions. `tags` has its `period`.

    Return the name of the registered model whose champion wrote the list, if one did.
    """
    known = model_id if model_id and is_logged(run.client, model_id) else None
    run.log(metrics, tags=tags, model_id=known)
    versions = versions_of(run.client, known) if known else []
    auc = f"{metrics['realised/auc']:.4f}" if "realised/auc" in metrics else ""
    for version in versions:
        _tag_version(run, version, {**tags, "auc": auc, "run_id": run.id})
    if not versions:
        return None
    champions = [each for each in versions if _has_been_champion(run, each)]
    author = (champions or versions)[0]
    role = "champion" if champions else "challenger"
    run.log(tags={"model_name": author.name, "model_version": author.version, "role": role})
    return str(author.name) if champions else None


def champions_follow_ups(run: Run, name: str) -> dict[str, entities.Run]:
    """Return one follow-up for each period of the champions of `name`, earliest period first."""
    query = "tags.role = 'champion' AND tags.period != ''"
    found = [
        each
        for each in run.client.search_runs([run.experiment_id], query, order_by=["start_time DESC"])
        if each.data.tags["model_name"] == name
        and (each.info.status == "FINISHED" or each.info.run_id == run.id)
    ]
    # Days and numbered periods cannot share an axis, so the newest follow-up's kind is kept.
    dated = [is_dated(each.data.tags["period"]) for each in found]
    found = [each for each, kind in zip(found, dated, strict=True) if kind == dated[0]]
    # The newest of a period counts, but a trial list never replaces the one that had a campaign.
    found.sort(key=lambda each: (_has_campaign(each), each.info.start_time))
    latest = {each.data.tags["period"]: each for each in found}
    return {period: latest[period] for period in sorted(latest, key=_in_time)}


def is_dated(period: str) -> bool:
    """Return whether a period is an ISO day, and not a number."""
    return "-" in period[1:]


def _tag_version(run: Run, version: ModelVersion, tags: Mapping[str, str]) -> None:
    """Tag a version with this follow-up, unless its tags tell of a later period."""
    if _in_time(version.tags.get("monitor.period", "")) <= _in_time(tags["period"]):
        with ignoring(DENIED):  # whoever may read a model may follow up its lists
            prefixed = {f"monitor.{key}": value for key, value in tags.items()}
            Registry(run.client, version.name).tag(int(version.version), prefixed)


def _has_been_champion(run: Run, version: ModelVersion) -> bool:
    return int(version.version) in Registry(run.client, version.name).champions()


def _in_time(period: str) -> tuple[int, str]:
    """Return a key by which whole numbers and ISO days both sort in the order of time."""
    return len(period), period


def _has_campaign(follow_up: entities.Run) -> bool:
    return any(key.startswith("campaign/") for key in follow_up.data.metrics)
