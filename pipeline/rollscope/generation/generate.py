"""Writes cases into a store, a run each, through the same roll-up as any other steps."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import xxhash

from rollscope.errors import UsageError
from rollscope.generation.cases import BenchmarkCase, RandomCase
from rollscope.generation.datasets import fixture_steps, random_steps
from rollscope.ingestion.ingest import Target, ingest_jobs
from rollscope.ingestion.jobs import Job
from rollscope.ingestion.plan.labels import Labeller
from rollscope.ingestion.report import Ingested, Progress
from rollscope.mstx.detect import named_configs
from rollscope.mstx.files import builtin_configs, load_configs
from rollscope.mstx.model import Config
from rollscope.options import IngestOptions
from rollscope.readers.base import Batch, Batches
from rollscope.readers.reading import Reading
from rollscope.sources.stamp import Stamp

Case = BenchmarkCase | RandomCase
# A large case is written as several sources, so that workers can share it.
_SHARD_STEPS = 4_000_000
_SHARD_EPISODES = 250_000
_BYTES_PER_STEP = 24


def generate_cases(
    cases: Sequence[Case], target: Target, options: IngestOptions, progress: Progress, payload: tuple[Any, Any] = (0, 0)
) -> Ingested:
    """`payload` is the state and the action that fixtures repeat."""
    run_names = {options.run or case.name for case in cases}
    if len(run_names) < len(cases):
        raise UsageError("Each case becomes a run, so each needs a name of its own.")
    configs = load_configs(options.config) if options.config else builtin_configs()
    config = named_configs(configs, options.framework, options.algorithm)[0]
    jobs = [job for case in cases for job in _jobs(case, options, config, payload)]
    if options.config or options.framework or options.algorithm:
        options = replace(options, framework=config.framework, algorithm=config.algorithm)
    return ingest_jobs(jobs, target, options, progress)


def _jobs(case: Case, options: IngestOptions, config: Config, payload: tuple[Any, Any]) -> Iterator[Job]:
    labels = Labeller(options).labels("")
    if isinstance(case, RandomCase):
        labels = {"seed": str(case.seed)} | labels
    recipe = (case, labels, msgspec.json.encode(config), pickle.dumps(payload))
    size = max(1, min(_SHARD_EPISODES, _SHARD_STEPS // max(1, case.steps)))
    for shard, first in enumerate(range(0, max(1, case.episodes), size)):
        episodes = range(first, min(case.episodes, first + size))
        if isinstance(case, RandomCase):
            tables = partial(random_steps, case, episodes, config)
        else:
            tables = partial(fixture_steps, case, episodes, *payload)
        name = f"{case.name}/{shard}"
        stamp = Stamp(xxhash.xxh3_64_hexdigest(repr(recipe).encode()), len(episodes) * case.steps * _BYTES_PER_STEP, 0)
        yield Job.in_memory(
            options.run or case.name, name, "generated", partial(_batches, tables), labels, stamp, options
        )


def _batches(tables: Callable[[], Iterator[pa.Table]], reading: Reading) -> Batches:
    return (Batch("steps", table) for table in tables())
