"""Says what a file that no reader takes is, and what to do about it."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from rollscope.errors import counted, listing
from rollscope.readers import arrow_files
from rollscope.readers.agents import atif
from rollscope.readers.agents.companions import companion_of_rollouts
from rollscope.readers.probe import Probe
from rollscope.readers.tables.batches import field_paths
from rollscope.readers.text.dialect import headerless_row
from rollscope.readers.traces import ascend_json, database, layout, nsys_jsonl

_TEXT_DATA = {".csv", ".tsv", ".jsonl", ".ndjson"}
_BINARY_DATA = {".parquet", ".arrow", ".feather", ".hdf5", ".h5", ".npz", ".sqlite", ".db", ".eval"}
_DATA = _TEXT_DATA | _BINARY_DATA | {".json", ".log"}
# A pickle starts by naming its protocol.
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


@dataclass(frozen=True)
class Unreadable:
    reason: str
    # It stands where data should be, so skipping it would change the figures: it is refused even inside a folder.
    blocks: bool = False
    # The reader of a file beside it reads it.
    is_companion: bool = False


def is_named_as_data(name: str) -> bool:
    """Loggers leave links to their own .log files behind, which are no loss."""
    suffixes = {suffix.lower() for suffix in PurePosixPath(name).suffixes[-2:]}
    return "tfevents" in name or bool(suffixes & (_DATA - {".log"}))


def explain(probe: Probe) -> Unreadable:
    suffixes = {suffix.lower() for suffix in probe.path.suffixes[-2:]}
    magic = probe.magic
    is_trace = layout.is_named_as_trace(probe.path.name) and not layout.is_engine_front_end(probe.path.name)
    if not magic and is_trace:
        return Unreadable("the trace is empty. Export it again, or move it away", blocks=True)
    if not magic:
        return Unreadable("the file is empty")
    if probe.text.startswith("version https://git-lfs"):
        return Unreadable("this is a Git LFS pointer, not the data. Run `git lfs pull`", blocks=bool(suffixes & _DATA))
    if trace := _unread_trace(probe, is_trace):
        return trace
    if magic.startswith(_PICKLE_STARTS) or suffixes & {".pkl", ".pickle", ".pt", ".pth"}:
        return Unreadable(
            "this is a pickle, and loading one runs its code, so rollscope never does. "
            "Export it as Parquet or JSON Lines in the environment that wrote it"
        )
    if probe.schema is None and (magic.startswith((b"PAR1", b"ARROW1")) or probe.path.suffix in (".parquet", ".arrow")):
        return Unreadable(
            "the file is cut short or corrupt. If it is still being written, ingest it later", blocks=True
        )
    if what_it_is := companion_of_rollouts(probe):
        return Unreadable(what_it_is, is_companion=True)
    if probe.path.name == "metadata.json" and probe.path.with_name("results.jsonl").exists():
        return Unreadable("this describes results.jsonl. Ingest that, or their folder", is_companion=True)
    if main_file := atif.main_file_of(probe):
        return Unreadable(f"this is part of {main_file}. Ingest that, or their folder", is_companion=True)
    if '"roleName"' in probe.text and '"taskName"' in probe.text:
        return Unreadable("this is an MSTX config, not data. Pass it with --config")
    if probe.path.parent.name == ".hydra" and probe.path.name in ("hydra.yaml", "overrides.yaml"):
        return Unreadable("this is Hydra's own. The params are in config.yaml beside it", is_companion=True)
    if suffixes & {".yaml", ".yml"}:
        return Unreadable("it is not named as a job's config. To read it as one, name it and pass --reader config")
    if suffixes & {".csv", ".tsv"} and (row := headerless_row(probe.text)):
        return Unreadable(_missing_header(row.cells, probe.options.reader_options.get("header")))
    if columns := _columns(probe):
        return Unreadable(
            f"none of its columns is known as a reward: {listing(columns, 20)}. "
            "If each row is a step, pass --column reward=NAME. "
            "If each row is an episode, pass --column total_reward=NAME. "
            "If it is a log of figures over training, pass --option step_column=NAME"
        )
    if suffixes & _TEXT_DATA and not probe.text and not arrow_files.is_arrow(magic):
        if probe.path.suffix.lower() in (".gz", ".zst"):
            return Unreadable(
                "it does not unpack to UTF-8 text. If it is cut short or corrupt, copy it again. "
                "If it is in another encoding, pass --encoding",
                blocks=True,
            )
        return Unreadable(
            "this is not UTF-8 text, or is corrupt. If it is in another encoding, pass --encoding", blocks=True
        )
    if probe.text.lstrip().startswith(("[", "{")):
        return Unreadable(
            "this is neither JSON Lines, an array of objects nor a trace. "
            "If its rows are under a key, run `jq -c '.KEY[]'` on it. "
            "For a job's hyperparameters, name it and pass --reader config"
        )
    return Unreadable("it is in no format that rollscope reads")


def _unread_trace(probe: Probe, is_named_as_one: bool) -> Unreadable | None:
    path = probe.path
    if path.suffix.lower() in (".nsys-rep", ".qdrep"):
        exported = any(path.with_suffix(suffix).exists() for suffix in (".sqlite", ".jsonl", ".jsonl.gz", ".json"))
        remedy = "Ingest its export" if exported else f"Run `nsys export --type sqlite {path.name}`"
        return Unreadable(f"this is Nsight's own format. {remedy}", blocks=not exported)
    if layout.is_engine_front_end(path.name) and ".json" in path.suffixes:
        return Unreadable("this is the trace of vLLM's front end, which is no rank. Name the file to read it")
    if is_named_as_one and (ascend_json.has_twin(probe) or nsys_jsonl.has_twin(probe)):
        return Unreadable("the database beside it holds the same recording")
    if is_named_as_one or (probe.magic == database.MAGIC and database.tables_of(probe) is None):
        problem = "it is named as a trace, but is not one" if is_named_as_one else "this database cannot be opened"
        return Unreadable(f"{problem}: it is cut short or corrupt. Export it again, or move it away", blocks=True)
    if probe.magic == database.MAGIC:
        return Unreadable("this SQLite database holds no Ascend or Nsight events")
    return None


def _missing_header(cells: list[str], header: str | None) -> str:
    problem = f"its header is missing: the first line is a row of {counted(len(cells), 'value')}"
    if header:
        problem += f", and the names '{header}' are not as many, or have no reward among them"
    advice = (
        "Name each column, in order, with --option header=NAME,NAME,... Among the names, use 'return' if each row "
        "is an episode, or 'reward' and 'episode' if each is a step"
    )
    numbers = [cell for cell in cells if cell]
    if numbers == [str(number) for number in range(len(numbers))]:
        advice += ". If that line only numbers the columns, as pandas does, replace it with their names instead"
    return f"{problem}. {advice}"


def _columns(probe: Probe) -> list[str]:
    if probe.schema is not None:
        return list(field_paths(probe.schema))
    if records := probe.records or probe.array_records:
        names = []
        for record in records:
            for key, value in record.items():
                names += [f"{key}.{inner}" for inner in value] if isinstance(value, dict) and value else [key]
        return list(dict.fromkeys(names))
    is_table = {".csv", ".tsv"} & {suffix.lower() for suffix in probe.path.suffixes}
    return [line[:200] for line in probe.text.strip().splitlines()[:1]] if is_table else []
