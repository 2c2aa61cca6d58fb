"""W&B and MLflow start threads and read the environment when they are imported, so each gets a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

_OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "DO_NOT_TRACK": "1",
}


def written_by(logger, folder):
    """Runs the logger's script in the folder, and returns what the logger itself reads back."""
    script = Path(__file__).with_name(f"write_with_{logger}.py")
    variables = os.environ | _OFFLINE | {"HOME": str(folder / ".home")}
    subprocess.run([sys.executable, script], cwd=folder, env=variables, check=True)
    return json.loads((folder / "history.json").read_text())
