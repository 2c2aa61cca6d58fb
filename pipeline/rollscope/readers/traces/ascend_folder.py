"""An Ascend capture folder. It holds one recording in several forms, of which only one may be read."""

import re
from fnmatch import fnmatchcase

from rollscope.errors import listing
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces.layout import ASCEND_CAPTURE_SUFFIX, ASCEND_OUTPUT, ascend_capture_of, ascend_rank_files
from rollscope.sources.location import Location

TIMELINE = "trace_view.json"
_MSPROF_OUTPUT = "mindstudio_profiler_output"
_RAW_DATA = re.compile(r"FRAMEWORK|PROF_.*|profiler_info.*\.json|profiler_metadata\.json")


def is_capture(probe: Probe) -> bool:
    """Whether a folder is one capture of torch_npu's or msprof's, analysed or not, or the output folder of one."""
    holds_captures = any(entry.endswith(ASCEND_CAPTURE_SUFFIX) for entry in probe.entries)
    if not probe.is_folder or holds_captures:
        return False
    name = probe.path.name
    if name.startswith("PROF_") and (databases(probe.path) or timelines(probe.path)):
        return True
    if name.endswith(ASCEND_CAPTURE_SUFFIX) and (not probe.entries or any(map(_RAW_DATA.fullmatch, probe.entries))):
        return True
    return name == ASCEND_OUTPUT or ASCEND_OUTPUT in probe.entries


def sidecars(probe: Probe) -> list[Location]:
    """For a part of a capture: the files whose names give its rank, such as `profiler_info_3.json`."""
    capture = ascend_capture_of(probe.path if probe.is_folder else probe.path.parent)
    if capture is None or capture == probe.path:
        return []
    if rank_files := [path for path in ascend_rank_files(capture) if path != probe.path]:
        return rank_files
    # One that is yet to come has no known name, so the whole folder is watched. A folder of another name could hold
    # anything, the store included.
    return [capture] if capture.name.endswith(ASCEND_CAPTURE_SUFFIX) else []


def databases(capture: Location) -> list[Location]:
    output = _output(capture)
    return _matching(output, "ascend_pytorch_profiler*.db") or _matching(output, "msprof_*.db")


def timelines(capture: Location) -> list[Location]:
    if plain_or_compressed := _matching(_output(capture), f"{TIMELINE}*"):
        return [plain_or_compressed[0]]
    return _matching(capture / _MSPROF_OUTPUT, "msprof_[0-9]*.json")


def only_export(files: list[Location], reading: Reading) -> Location:
    if len(files) > 1:
        names = listing(file.name for file in files)
        raise reading.error(f"it holds several exports ({names}). Name the files to read, in place of the folder.")
    return files[0]


def _output(capture: Location) -> Location:
    return capture / ASCEND_OUTPUT if (capture / ASCEND_OUTPUT).is_dir() else capture


def _matching(folder: Location, pattern: str) -> list[Location]:
    if not folder.is_dir():
        return []
    return [path for path in folder.iterdir() if fnmatchcase(path.name, pattern)]
