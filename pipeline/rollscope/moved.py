"""Keeps the import paths of earlier releases working after their modules have moved."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each former path below `rollscope`, and the module that has its content now.
MOVED: dict[str, str] = {
    # Queries, metrics and verdicts.
    "analysis.aggregation": "verdicts.aggregate",
    "analysis.checking": "verdicts.check",
    "analysis.comparison": "verdicts.compare",
    "analysis.confidence": "metrics.evaluation.confidence",
    "analysis.curves": "metrics.evaluation.curves",
    "analysis.duckdb_errors": "query.duckdb_errors",
    "analysis.evaluation": "metrics.evaluation.summary",
    "analysis.extremes": "metrics.evaluation.extremes",
    "analysis.freshness": "verdicts.freshness",
    "analysis.groups": "metrics.groups",
    "analysis.lazy": "query.lazy",
    "analysis.listing": "query.listing",
    "analysis.result": "query.result",
    "analysis.rules": "verdicts.rules",
    "analysis.samples": "metrics.statistics",
    "analysis.scopes": "query.scopes",
    "analysis.selection": "query.selection",
    "analysis.session": "query.session",
    "analysis.side_samples": "verdicts.side_samples",
    "analysis.sides": "verdicts.sides",
    "analysis.timeline": "metrics.time.timeline",
    "analysis.timeline_sample": "metrics.time.timeline",
    "analysis.timing": "metrics.time.timing",
    "analysis.verdict": "verdicts.verdict",
    "cli.evaluation": "cli.metrics",
    "cli.groups": "cli.metrics",
    "cli.timing": "cli.metrics",
    "readers.llm.messages": "readers.llm.texts",
    "readers.llm.unsupported": "readers.agents.companions",
    # Ingestion.
    "ingestion.autoreset": "ingestion.episodes.autoreset",
    "ingestion.discover": "ingestion.plan.discover",
    "ingestion.driver": "ingestion.execute.driver",
    "ingestion.episodes_of_steps": "ingestion.episodes.splitting",
    "ingestion.families": "ingestion.plan.families",
    "ingestion.identity": "ingestion.plan.identity",
    "ingestion.labels": "ingestion.plan.labels",
    "ingestion.linked_source": "ingestion.execute.linked_source",
    "ingestion.linking": "ingestion.execute.linking",
    "ingestion.rollup": "ingestion.episodes.rollup",
    "ingestion.rows": "ingestion.execute.rows",
    "ingestion.sample": "ingestion.plan.sample",
    "ingestion.sorting": "ingestion.episodes.sorting",
    "ingestion.source": "ingestion.execute.source",
    "ingestion.step_columns": "ingestion.episodes.step_columns",
    "ingestion.stitch": "ingestion.episodes.stitch",
    "ingestion.summation": "ingestion.episodes.summation",
    "ingestion.tally": "ingestion.execute.tally",
    "ingestion.task": "ingestion.execute.task",
    "ingestion.validate": "ingestion.episodes.validate",
    # Readers.
    "readers.arrow_table": "readers.tables.arrow_table",
    "readers.csv_table": "readers.tables.csv_table",
    "readers.jsonl_table": "readers.tables.jsonl_table",
    "readers.sb3_monitor": "readers.tables.sb3_monitor",
    # The report's panels, which the viewer shares.
    "reports.banners": "verdicts.banners",
    "reports.blocks": "views.blocks",
    "reports.extremes": "views.extremes",
    "reports.groups": "views.groups",
    "reports.notices": "views.notices",
    "reports.page": "views.page",
    "reports.returns": "views.returns",
    "reports.series": "views.series",
    "reports.summary": "views.summary",
    "reports.timeline": "views.timeline",
    "reports.timing": "views.timing",
}


class MovedModules:
    """An import hook that answers a former path with the module at its present one."""

    @classmethod
    def install(cls) -> None:
        sys.meta_path.append(cls())

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, former = name.partition(".")
        if package == "rollscope" and former in MOVED:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank module, which `exec_module` then replaces."""

    def exec_module(self, module: ModuleType) -> None:
        former = module.__name__.removeprefix("rollscope.")
        sys.modules[module.__name__] = import_module(f"rollscope.{MOVED[former]}")
