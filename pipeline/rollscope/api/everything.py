"""The names that `import rollscope` offers."""

from rollscope.api.agents import search, tools
from rollscope.api.data import Store
from rollscope.api.diagnosis import diagnose, phrases
from rollscope.api.evaluation import evaluate, histogram, length_histogram, reward_histogram, success_rate, summarize
from rollscope.api.export import export
from rollscope.api.figures import plot_curve
from rollscope.api.groups import groups, lengths, pass_at_k, prompts, waste
from rollscope.api.nightly import Nightly, nightly
from rollscope.api.reconciliation import reconcile
from rollscope.api.recording import record
from rollscope.api.report import report
from rollscope.api.scalars import curve, metrics, params, signals, sweep
from rollscope.api.tables import Episode, config, episodes, runs, scan, show, sql
from rollscope.api.timing import stragglers, time
from rollscope.api.verdicts import Verdict, aggregate, check, compare
from rollscope.api.view import view
from rollscope.api.writing import case_dataset, case_summary, generate, ingest
from rollscope.errors import InputError, InsufficientDataError, RollscopeError, RollscopeWarning, StoreError, UsageError
from rollscope.exports.request import Exported
from rollscope.generation.cases import (
    BenchmarkCase,
    RandomCase,
    benchmark_cases,
    find_case,
    reward_scales,
    workload_size,
)
from rollscope.ingestion.report import Ingested
from rollscope.metrics.evaluation.summary import Summary
from rollscope.mstx.files import builtin_configs, dump_configs, load_configs
from rollscope.mstx.model import Backend, Config, MicroBatch, Task
from rollscope.notices import Notice
from rollscope.recording.recorder import Recorder
from rollscope.reports.request import Reported
from rollscope.store.upkeep import Damage, Tidied

__all__ = [
    "Backend",
    "BenchmarkCase",
    "Config",
    "Damage",
    "Episode",
    "Exported",
    "Ingested",
    "InputError",
    "InsufficientDataError",
    "MicroBatch",
    "Nightly",
    "Notice",
    "RandomCase",
    "Recorder",
    "Reported",
    "RollscopeError",
    "RollscopeWarning",
    "Store",
    "StoreError",
    "Summary",
    "Task",
    "Tidied",
    "UsageError",
    "Verdict",
    "aggregate",
    "benchmark_cases",
    "builtin_configs",
    "case_dataset",
    "case_summary",
    "check",
    "compare",
    "config",
    "curve",
    "diagnose",
    "dump_configs",
    "episodes",
    "evaluate",
    "export",
    "find_case",
    "generate",
    "groups",
    "histogram",
    "ingest",
    "length_histogram",
    "lengths",
    "load_configs",
    "metrics",
    "nightly",
    "params",
    "pass_at_k",
    "phrases",
    "plot_curve",
    "prompts",
    "reconcile",
    "record",
    "report",
    "reward_histogram",
    "reward_scales",
    "runs",
    "scan",
    "search",
    "show",
    "signals",
    "sql",
    "stragglers",
    "success_rate",
    "summarize",
    "sweep",
    "time",
    "tools",
    "view",
    "waste",
    "workload_size",
]
