"""What a trace's path says of it: host, process, rank, role and iteration."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

ASCEND_OUTPUT = "ASCEND_PROFILER_OUTPUT"

_N = r"[0-9]{1,18}"
_ASCEND_CAPTURE = re.compile(rf"(?P<host>.+)_(?P<pid>{_N})_[0-9]{{14,20}}_ascend_pt")
_ASCEND_RANK = re.compile(rf"(?:ascend_pytorch_profiler|profiler_info)_({_N})\.(?:db|json)")
_VERL_TORCH = [
    re.compile(
        rf"(?:(?P<labels>.+?)_)??(?:step(?P<step>{_N})_)?rank(?P<rank>{_N})(?:-of-{_N})?(?:_[a-z0-9-]+)?"
        rf"_pid(?P<pid>{_N})_[0-9]{{17}}(?:_[^.]*)?\.json.*"
    ),
    re.compile(rf"(?:.+_)?prof_rank-(?P<rank>{_N})(?:_(?P<pid>{_N})_[0-9]+|_[0-9]+)?\.json.*"),
    re.compile(rf"prof_start_-?{_N}_end_-?{_N}_rank_(?P<rank>{_N})\.json.*"),
]
_TENSORBOARD = re.compile(rf"(?P<host>.+)_(?P<pid>{_N})\.[0-9]+\.pt\.trace\.json.*")
_RAY_NSYS = re.compile(rf"(?:.+_)?worker_process_(?P<pid>{_N})\..*")
_TRACE_FILE = re.compile(
    r"(trace_view\.json|.*\.pt\.trace\.json|ascend_pytorch_profiler(_\d+)?\.db|msprof_\d+\.db"
    r"|(.+_)?worker_process_[\d.]+\.(sqlite|jsonl))(\.gz|\.zst)?"
)
_REPLICA = re.compile(r"agent_loop_rollout_replica_\d+")
# Folder names that only one of the frameworks gives its Ascend captures.
_ASCEND_FOLDERS = {
    **dict.fromkeys(("e2e", "rollout_generate", "ref_compute_log_prob"), "verl"),
    **dict.fromkeys(
        ("integrated", "actor_generate", "reference_compute_log_prob", "actor_image_embeds"), "MindSpeed-RL"
    ),
}


@dataclass(frozen=True)
class Origin:
    """The process that a trace was taken from, and the occasion."""

    host: str | None = None
    pid: int | None = None
    rank: int | None = None
    name: str | None = None
    iteration: int | None = None
    framework: str | None = None


def of_ascend(file: Path) -> Origin:
    file = Path(os.path.abspath(file))
    capture = file.parent.parent if file.parent.name == ASCEND_OUTPUT else file.parent
    ranks = {int(match[1])} if (match := _ASCEND_RANK.fullmatch(file.name)) else set()
    if capture == file.parent and not capture.name.endswith("_ascend_pt"):
        return Origin(rank=min(ranks, default=None), name=_text(capture.name))
    ranks = ranks or {int(match[1]) for name in os.listdir(capture) if (match := _ASCEND_RANK.fullmatch(name))}
    fields = _fields(_ASCEND_CAPTURE, capture.name)
    role = capture.parent.name
    return Origin(
        host=_text(fields.get("host")),
        pid=_number(fields.get("pid")),
        rank=min(ranks) if len(ranks) == 1 else None,
        name=_text(role),
        framework="verl" if _REPLICA.fullmatch(role) else _ASCEND_FOLDERS.get(role),
    )


def of_torch(file: Path) -> Origin:
    folder = Path(os.path.abspath(file)).parent.name
    verl = _verl_fields(file.name)
    fields = verl or _fields(_TENSORBOARD, file.name)
    # The role is the last of the labels. The one before it names the worker.
    role = fields.get("labels", "").rpartition("_")[2].replace("-", "_")
    return Origin(
        host=_text(fields.get("host")),
        pid=_number(fields.get("pid")),
        rank=_number(fields.get("rank")),
        name=_text(role or folder),
        iteration=_number(fields.get("step")),
        framework="verl" if verl or _REPLICA.fullmatch(folder) else None,
    )


def of_nsys(file: Path) -> Origin:
    pid = _number(_fields(_RAY_NSYS, file.name).get("pid"))
    return Origin(pid=pid, name=_text(Path(os.path.abspath(file)).parent.name))


def is_named_as_trace(name: str) -> bool:
    """Whether a profiler gave this name, so that a file which cannot be read is a missing rank."""
    return bool(_TRACE_FILE.fullmatch(name) or (_verl_fields(name) and name.endswith((".json", ".json.gz"))))


def is_engine_front_end(name: str) -> bool:
    """vLLM's front end writes a trace beside its workers'. It is no rank, and would count the rollout again."""
    return "async_llm" in name


def _verl_fields(name: str) -> dict[str, str]:
    return next((fields for pattern in _VERL_TORCH if (fields := _fields(pattern, name))), {})


def _fields(pattern: re.Pattern[str], name: str) -> dict[str, str]:
    match = pattern.fullmatch(name)
    return {key: value for key, value in match.groupdict().items() if value} if match else {}


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)


def _text(name: str | None) -> str | None:
    return os.fsencode(name).decode(errors="backslashreplace") if name else None
