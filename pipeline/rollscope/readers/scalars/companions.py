"""The files that W&B and MLflow keep around a run's log. They repeat it or are private, so a walk passes them over."""

import re

from rollscope.sources.location import Location

_OF_WANDB_RUN = re.compile(
    r"(?P<run>.*)/(logs|tmp|run-[^/]+\.wandb\.[\w.]+|files/("
    r"config\.yaml|output\.log|requirements\.txt|conda-environment\.yaml|[^/]*diff[^/]*\.patch|wandb[-_][^/]+|media|code"
    r"|(.*/)?[^/]*tfevents[^/]*))"
)
_OF_WANDB = re.compile(r".*/wandb/(debug[^/]*\.log|settings|wandb-resume\.json)")
_OF_MLFLOW_EXPERIMENT = ("meta.yaml", "datasets", "models", "tags", "traces")
# A copy of the event files would pass for a second trial.
_OF_MLFLOW_RUN = re.compile(r".*/[0-9a-f]{32}/artifacts/(.*/)?[^/]*tfevents[^/]*")
_MOST_META_BYTES = 1 << 16


def is_companion(path: Location) -> bool:
    if (match := _OF_WANDB_RUN.fullmatch(path.path)) and _has_wandb_file(Location(match["run"] or "/", path.fs)):
        return True
    if path.name in _OF_MLFLOW_EXPERIMENT and _is_experiment(path.parent):
        return True
    is_model_registry = path.name == "models" and path.parent.name == "mlruns"
    return is_model_registry or bool(_OF_WANDB.fullmatch(path.path) or _OF_MLFLOW_RUN.fullmatch(path.path))


def _has_wandb_file(folder: Location) -> bool:
    """Without it, as in a repository that has only some of a run's files, the others are all there is."""
    # Other folders of that form have a `logs` too, and may be large.
    is_named_as_run = "run-" in folder.name or folder.name == "latest-run"
    if not is_named_as_run and not (folder / "files").is_dir():
        return False
    return any(path.name.endswith(".wandb") and info.size for path, info in folder.entries())


def _is_experiment(folder: Location) -> bool:
    meta = folder / "meta.yaml"
    info = meta.info()
    return info.is_file and info.size < _MOST_META_BYTES and b"artifact_location:" in meta.read_bytes()
