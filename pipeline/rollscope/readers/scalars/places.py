"""Folders whose names say what the files in them are."""

import re

from rollscope.sources.location import Location

_CHECKPOINT = re.compile(r"(tmp-)?(checkpoint|global_step)[-_]?\d+|(best|last|final)[-_]checkpoint")
_WANDB_RUN = re.compile(r"/((offline-|dry)?run-\d{8}_\d{6}-[^/]+|wandb/latest-run)/")
_MLFLOW_RUN = re.compile(r"/(m-)?[0-9a-f]{32}/(artifacts|metrics|params|tags)/")


def is_checkpoint(folder: Location) -> bool:
    return _CHECKPOINT.fullmatch(folder.name) is not None


def is_in_tracker_folder(path: Location) -> bool:
    """Whether the file is among those that W&B or MLflow keeps for a run."""
    return bool(_WANDB_RUN.search(path.path) or _MLFLOW_RUN.search(path.path))
