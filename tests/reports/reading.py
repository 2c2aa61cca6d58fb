"""Reads a report back: its panels' answers. Also makes the synthetic runs that tests share."""

import json
from pathlib import Path

import rollscope
from rollscope.api.report import report
from tests.samples import traces
from tests.support import write

SECOND = 10**9


class Read:
    """`sections`, `charts` and `text` are of what the page shows before any control is touched."""

    def __init__(self, path):
        self.body, _, rest = Path(path).read_text().partition('<script type="application/json" id="report">')
        self.report = json.loads(rest.partition("</script>")[0])
        self.index = self.answer("index")
        main = {metric["name"] for metric in self.index["metrics"] if metric["is_main"]}
        self.opening = [
            each["answer"]
            for each in self.report["answers"]
            if (ask := each["ask"])["panel"] != "curve"
            or (ask["metric"] in main and ask["by"] == self.index["groupings"][0] and ask["along"] == "steps")
        ]
        self.sections = [section for answer in self.opening for section in answer["sections"]]
        blocks = [block for section in self.sections for block in section["blocks"]]
        self.charts = [{"title": block["title"], **block["data"]} for block in blocks if block["type"] == "chart"]
        self.text = "\n".join(texts_in([self.sections, [answer.get("verdict") for answer in self.opening]]))

    def answer(self, panel, **fields):
        (found,) = (each["answer"] for each in self.report["answers"] if each["ask"] == {"panel": panel, **fields})
        return found

    def all(self, title):
        return [chart for chart in self.charts if chart["title"] == title]

    def chart(self, title):
        (chart,) = self.all(title)
        return chart

    def series(self, title):
        return {each.get("name") or each["role"]: each for each in self.chart(title)["series"]}

    def table(self, title):
        """The first whose title, or whose section's, begins so."""
        for section in self.sections:
            for block in section["blocks"]:
                if block["type"] == "table" and (block["title"] or section["title"]).startswith(title):
                    return rows_of(block)
        raise AssertionError(f"no table is called {title}")


def rows_of(table):
    return [dict(zip(table["header"], (cell["text"] for cell in row), strict=True)) for row in table["rows"]]


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)


def page(data, **options):
    return Read(report("report.html", data, **options).path)


def episodes(path, returns, **columns):
    """An episode table. A column that is not a list has one value throughout."""
    columns = {"length": 1, **columns, "total_reward": [float(each) for each in returns]}
    write(path, {name: each if isinstance(each, list) else [each] * len(returns) for name, each in columns.items()})
    return Path(path).parent


def traced(folder, ranks=2, iterations=(10, 500)):
    """Each iteration generates for 4 s plus the rank, and updates from 10 s to 16 s, with one pass each way."""
    for iteration in iterations:
        for rank in range(ranks):

            def at(name, start, end, origin=100 * iteration):
                return name, (origin + start) * SECOND, (origin + end) * SECOND

            ranges = [at(f"step_{iteration}", 0, 16), at("generate_sequences", 0, 4 + rank), at("update_actor", 10, 16)]
            ranges.append(at("FullyShardedDataParallel.forward", 11, 12))
            backward = [at("autograd::engine::evaluate_function: MmBackward0", 13, 15)]
            path = f"{folder}/{iteration}-{rank}.json"
            traces.kineto_json(path, ranges, operators=backward, rank=rank, pid=100 + rank)
    return folder


def empty_store():
    rollscope.generate("sparse-reward", "store")
    rollscope.Store("store").remove("sparse-reward")
    return "store"
