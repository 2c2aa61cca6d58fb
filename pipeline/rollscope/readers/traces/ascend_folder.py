"""An Ascend capture folder. It holds one recording in several forms, of which only one may be read."""

import re
from pathlib import Path

from rollscope.errors import listing
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces.layout import ASCEND_OUTPUT

_MSPROF_OUTPUT = "mindstudio_profiler_output"
_RAW_DATA = re.compile(r"FRAMEWORK|PROF_.*|profiler_info.*\.json|profiler_metadata\.json")


def is_capture(probe: Probe) -> bool:
    name = probe.path.name
    if not probe.is_folder or any(entry.endswith("_ascend_pt") for entry in probe.entries):
        return False
    if name.startswith("PROF_") and (databases(probe.path) or timelines(probe.path)):
        return True
    if name.endswith("_ascend_pt") and (not probe.entries or any(map(_RAW_DATA.fullmatch, probe.entries))):
        return True
    return name == ASCEND_OUTPUT or ASCEND_OUTPUT in probe.entries


def databases(capture: Path) -> list[Path]:
    output = _output(capture)
    return sorted(output.glob("ascend_pytorch_profiler*.db")) or sorted(output.glob("msprof_*.db"))


def timelines(capture: Path) -> list[Path]:
    found = sorted(_output(capture).glob("trace_view.json*"))[:1]
    return found or sorted((capture / _MSPROF_OUTPUT).glob("msprof_[0-9]*.json"))


def only(files: list[Path], reading: Reading) -> Path:
    if len(files) > 1:
        names = listing(file.name for file in files)
        raise reading.error(f"it holds several exports ({names}). Name the files to read, in place of the folder.")
    return files[0]


def _output(capture: Path) -> Path:
    return capture / ASCEND_OUTPUT if (capture / ASCEND_OUTPUT).is_dir() else capture
