"""Reads a report back: its charts' data, tables and warnings. Also makes the synthetic runs that tests share."""

import html
import json
import re
from pathlib import Path

import rollscope
from rollscope.api.report import report
from tests.samples import traces
from tests.support import write

SECOND = 10**9


class Read:
    def __init__(self, path):
        self.body, _, rest = Path(path).read_text().partition('<script type="application/json" id="charts">')
        self.charts = json.loads(rest.partition("</script>")[0])
        self.text = _text(self.body.partition("<body>")[2])
        self.sections = [_text(each).strip() for each in re.findall(r"<h2>([^<]*)<small>", self.body)]

    def all(self, title):
        return [chart for chart in self.charts if chart["title"] == title]

    def chart(self, title):
        (chart,) = self.all(title)
        return chart

    def series(self, title):
        return {each.get("name") or each["role"]: each for each in self.chart(title)["series"]}

    def table(self, title):
        table = re.search(rf"<h[23]>{title}\b.*?<table>(.*?)</table>", self.body, re.DOTALL)[1]
        header, *rows = (
            [_text(cell) for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL)]
            for row in table.split("<tr>")[1:]
        )
        return [dict(zip(header, row, strict=True)) for row in rows]


def _text(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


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
