"""What the names of folders say: where a job lives, what to call it, and which seed it had."""

import posixpath
import re
from collections.abc import Iterator

# These hold the runs of a logger's own, each in a folder named by an id.
_CONTAINERS = ("wandb", "mlruns")
# These are parts of a job, and no job of their own.
_PART = re.compile(
    r"(?i)tb|tb_?logs?|tensorboard(_?logs?)?|summar(y|ies)|logs?|events|metrics|monitors?|params|\.hydra|"
    r"train(ing)?|eval(uation)?s?|val(idation)?|(worker|env|rank)[_-]?\d+|checkpoint-\d+"
)
# Where the Hugging Face Trainer writes its events, anew at each start.
_TRAINER_EVENTS = re.compile(r"/runs/[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d[^/]*$")
# Words that tell a job's files from each other, as in seed0_train.csv and seed0_eval.csv.
_FILE_ROLE = re.compile(r"(?i)train(ing)?|eval(uation)?|val(idation)?|test|logs?|metrics|progress|scores|results?")

_START, _END = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9]|\.\d)"
_SEED = re.compile(rf"(?i)(?:seed[_=-]?|{_START}s)(\d{{1,18}}){_END}")
# CleanRL's folders are ENV__EXPERIMENT__SEED__TIME.
_CLEANRL_END = re.compile(r"__(\d{1,18})__\d{10}$")
_NOT_OF_THE_SETTING = (
    _CLEANRL_END,
    _SEED,
    re.compile(rf"{_START}\d{{4}}-?\d\d-?\d\d([T_/ -]\d\d[-:_]?\d\d([-:_]?\d\d)?\w*)?{_END}"),
    re.compile(rf"{_START}\d\d-\d\d-\d\d{_END}"),
    re.compile(r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d[^/]*"),
    re.compile(rf"{_START}(1\d{{9}}|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{{8,32}}){_END}"),
    re.compile(rf"(?i){_START}(run|trial|rep|repeat|version|job)[_=-]?\d+{_END}"),
    # The number that SB3 adds after an algorithm or an env, as in PPO_2. That in batch_64 is a setting, and stays.
    re.compile(r"(?:(?<=[A-Z][A-Z0-9][A-Z0-9])|(?<=-v\d))_\d+(?=/|$)"),
    re.compile(r"(?:^|(?<=/))\d(?=/|$)"),
)


def place_of(folder: str) -> str:
    """The folder of the job that keeps logs in `folder`."""
    names = _TRAINER_EVENTS.sub("", folder).split("/")
    for container in _CONTAINERS:
        if container in names[-3:]:
            names = names[: len(names) - 1 - names[::-1].index(container)]
    while len(names) > 2 and _PART.fullmatch(names[-1]):
        names.pop()
    return "/".join(names)


def is_in_container(folder: str) -> bool:
    return any(container in folder.split("/")[-3:] for container in _CONTAINERS)


def upwards(folder: str) -> Iterator[str]:
    """The folder, and each one above it."""
    yield folder
    while (parent := posixpath.dirname(folder)) != folder:
        folder = parent
        yield folder


def stem_of(path: str) -> str:
    return re.sub(r"(\.[A-Za-z][A-Za-z0-9]*)+$", "", posixpath.basename(path))


def job_in_file_name(path: str) -> str:
    """The file's name less the words that say which of a job's files it is."""
    return "_".join(word for word in re.split(r"[-_. ]+", stem_of(path)) if not _FILE_ROLE.fullmatch(word))


def seed_in(name: str) -> int | None:
    seeds = _CLEANRL_END.findall(name) or _SEED.findall(name)
    return int(seeds[-1]) if seeds else None


def family_of(name: str) -> str:
    """The name without what only tells repeats of one setting apart."""
    for pattern in _NOT_OF_THE_SETTING:
        name = pattern.sub("", name)
    parts = (re.sub(r"([_-])[_-]+", r"\1", part).strip("_-., ") for part in name.split("/"))
    return "/".join(part for part in parts if part)
