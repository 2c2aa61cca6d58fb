"""A job's hyperparameters in a YAML or JSON file. Any mapping could be those, so this reader goes by the name."""

import json
import re
from typing import Any

from rollscope.options import MB
from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.scalars.batches import log_batch, params_batch
from rollscope.readers.scalars.damage import tolerating_damage
from rollscope.readers.scalars.places import is_checkpoint, is_in_tracker_folder
from rollscope.readers.text.stream import open_text
from rollscope.sources.cursor import Cursor
from rollscope.sources.location import Location
from rollscope.sources.source import Source

name = "config"
version = 1
Options = NoOptions

MOST_BYTES = 1 * MB

_ENDING = r"\.(json|ya?ml)(\.gz|\.zst)?"
_CONFIG_NAME = re.compile(
    r"(?i)((run|train|training|exp|experiment|resolved|full)[-_])?"
    rf"(config|configuration|cfg|args|arguments|params|parameters|hparams|hyper_?params|hyperparameters|variant){_ENDING}"
)
_ISAAC_LAB_NAME = re.compile(r"(env|agent)\.yaml")
# Keys of the configs of a saved model, of W&B, and of MSTX.
_FOREIGN_KEY = re.compile(
    r'^ {0,4}"(architectures|transformers_version|_diffusers_version|peft_type)":|^(wandb_version|_wandb):|"roleName"',
    re.MULTILINE,
)


def find(probe: Probe) -> Source | None:
    if probe.is_folder:
        return None
    if probe.named and probe.options.reader == name:
        return probe.source()
    path = probe.path
    if not _CONFIG_NAME.fullmatch(path.name) and not _is_isaac_lab(path):
        return None
    if is_in_tracker_folder(path) or _is_in_saved_model(path) or _FOREIGN_KEY.search(probe.text):
        return None
    text = probe.text.lstrip()
    if ".json" in path.name.lower():
        is_mapping = text.startswith("{") and len(probe.records) <= 1
    else:
        is_mapping = ":" in text and not text.startswith(("- ", "[", "version https://git-lfs"))
    return probe.source() if is_mapping else None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    yield log_batch(folder=_job_folder(reading.path))
    with tolerating_damage(reading):
        try:
            config = _load(reading)
            if _is_isaac_lab(reading.path):
                # Both files have a seed, and Isaac Lab's command line tells them apart in this way.
                config = {reading.path.pure.stem: config}
            if _is_zoo(reading.path) and config.get("n_timesteps") == -1:
                # The zoo's command line says so where the number in config.yml holds.
                del config["n_timesteps"]
            yield params_batch(config)
        except RecursionError:
            reading.damaged("damaged-config", "its params were left out: it is nested too deeply")
        except json.JSONDecodeError as error:
            reading.damaged("damaged-config", f"its params were left out: it is cut short or is not JSON ({error})")
        except ValueError as error:
            reading.damaged("damaged-config", f"its params were left out: {error}")


def _load(reading: Reading) -> dict[str, Any]:
    with open_text(reading.path, reading.options.encoding, errors="replace", size=reading.main.size) as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES // MB} MB")
    text = data.decode(errors="replace")
    if ".json" in reading.path.name.lower():
        config = json.loads(text)
    else:
        from rollscope.readers.scalars.yaml_nodes import load_yaml

        config = load_yaml(text)
    if not isinstance(config, dict):
        raise ValueError("it is not a mapping of names to values")
    return config


def _job_folder(path: Location) -> str | None:
    """Several trainers keep the config in a subfolder of the job's."""
    return ".." if path.parent.name == ".hydra" or _is_zoo(path) or _is_isaac_lab(path) else None


def _is_zoo(path: Location) -> bool:
    """The SB3 zoo has ENV_1/ENV/config.yml."""
    folder = path.parent
    return path.suffix == ".yml" and folder.parent.name.startswith(f"{folder.name}_")


def _is_isaac_lab(path: Location) -> bool:
    return _ISAAC_LAB_NAME.fullmatch(path.name) is not None and path.parent.name == "params"


def _is_in_saved_model(path: Location) -> bool:
    return is_checkpoint(path.parent) or path.parent.name in ("huggingface", "pretrained_model")
