"""Times here are in seconds from the start of a synthetic trace."""

import csv
import json
import random
import shutil
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings, strategies

import rollscope
from tests.samples import traces
from tests.support import PROJECT, long_except, write

SECOND = 10**9
FP, BP, AUTOGRAD = "TransformerBlock", "TransformerLayer", "autograd::engine::evaluate_function: MmBackward0"


def scaled(ranges):
    return [(*rest, round(start * SECOND), round(end * SECOND)) for *rest, start, end in ranges]


def trace(*ranges, rank=0, name=None, pid=None, **more):
    more = {key: scaled(value) for key, value in more.items()}
    traces.kineto_json(f"run/{name or f'r{rank}.json'}", scaled(ranges), rank=rank, pid=pid or 100 + rank, **more)
    return "run"


def passes(data="run", **options):
    query = f"SELECT micro_batch_type, (start_ns - {traces.EPOCH_NS}) / 1e9 s, (end_ns - {traces.EPOCH_NS}) / 1e9 e"
    return rollscope.sql(f"{query} FROM micro_batches ORDER BY s", data, **options).rows()


def times(data="run", by="task", columns=("count", "rank_s", "wall_s"), **options):
    frame = rollscope.time(data, by=by, **options)
    return {row[0]: row[1:] for row in frame.select(by, *columns).rows()}


def iterations(data="run", **options):
    return rollscope.sql("SELECT iteration FROM tasks ORDER BY start_ns, rank", data, **options)["iteration"].to_list()


def forward(start):
    return [(FP, start, start + 5), (BP, start + 1, start + 2), (BP, start + 3, start + 4)]


def backward(start):
    return [(BP, start, start + 1), (BP, start + 2, start + 3)]


MEGATRON = {
    "all forwards first": (
        [*forward(10), *forward(20), *backward(30), *backward(40)],
        [("FP", 10, 15), ("FP", 20, 25), ("BP", 30, 33), ("BP", 40, 43)],
    ),
    "1F1B": (
        [*forward(10), *forward(20), *backward(30), *forward(40), *backward(50), *backward(60)],
        [("FP", 10, 15), ("FP", 20, 25), ("BP", 30, 33), ("FP", 40, 45), ("BP", 50, 53), ("BP", 60, 63)],
    ),
    "nested": ([(FP, 10, 16), *forward(10), *backward(30)], [("FP", 10, 16), ("BP", 30, 33)]),
    "no layers inside": (
        [(FP, 10, 11), (FP, 12, 13), *backward(30)],
        [("FP", 10, 11), ("FP", 12, 13), ("BP", 30, 31), ("BP", 32, 33)],
    ),
    "backward first": ([*backward(2), *forward(10), *backward(30)], [("FP", 10, 15), ("BP", 30, 33)]),
    "backward only": (backward(30), []),
    "partly outside the task": ([(FP, 90, 110)], []),
}


@pytest.mark.parametrize("form", long_except(["json"], ["db", "json"]))
@pytest.mark.parametrize("schedule", MEGATRON)
def test_megatron_passes(schedule, form):
    ranges, wanted = MEGATRON[schedule]
    traces.ascend_capture("run/e2e", scaled([("update_actor", 0, 100), *ranges]), form=form)
    assert passes() == wanted


def test_backward_ranges_without_a_forward_are_counted(cli):
    trace(("update_actor", 0, 100), *backward(30))
    assert "Ignored 2 backward ranges" in cli("time", "run", "--by", "micro_batch_type").err


def test_fsdp1_counts_neither_wrapped_modules_nor_recomputation():
    name = "FullyShardedDataParallel.forward"
    ranges = [(name, 1, 5), (name, 2, 3), (name, 7, 8), (name, 20, 25)]
    trace(("update_actor", 0, 40), *ranges, operators=[(AUTOGRAD, 6, 12), (AUTOGRAD, 9, 10), (AUTOGRAD, 26, 30)])
    assert passes() == [("FP", 1, 5), ("BP", 6, 12), ("FP", 20, 25), ("BP", 26, 30)]


def test_an_fsdp2_forward_ends_at_its_last_post_forward():
    ranges = [("FSDP::root_pre_forward", 1, 2), ("FSDP::post_forward (a)", 3, 4), ("FSDP::post_forward", 5, 6)]
    trace(
        ("update_actor", 0, 40),
        *ranges,
        ("FSDP::post_forward (a)", 9, 10),
        operators=[(AUTOGRAD, 7, 8), (AUTOGRAD, 11, 12)],
    )
    assert passes() == [("FP", 1, 6), ("BP", 7, 12)]


def test_verls_own_ranges_have_no_type():
    trace(("actor_update", 0, 10), ("micro_batch0", 1, 4), ("micro_batch1", 5, 9))
    assert passes() == [(None, 1, 4), (None, 5, 9)]


def test_any_rank_decides_the_backend_unless_the_user_does():
    trace(("update_actor", 0, 10), (FP, 1, 2))
    assert rollscope.runs("run")["backend"].item() == "Megatron"
    trace(("update_actor", 0, 10), ("FullyShardedDataParallel.forward", 3, 4), rank=1)
    assert (passes(), passes(backend="megatron")) == ([("FP", 3, 4)], [("FP", 1, 2)])


@pytest.mark.notices("iterations-counted")
def test_overlaps_count_once_and_gaps_are_unattributed():
    trace(("generate_sequences", 0, 4), ("generate_sequences", 1, 2), ("update_actor", 8, 10))
    trace(("generate_sequences", 0, 6), ("update_actor", 9, 10), rank=1)
    assert times(columns=("count", "rank_s", "wall_s", "share")) == {
        "generate_sequences": (3, 10, 6, 0.6),
        "update_actor": (2, 3, 2, 0.2),
        "unattributed": (0, 7, 2, 0.2),
    }
    assert times(where="role = 'Actor'", columns=["share"]) == {"update_actor": (0.2,)}
    by_rank = rollscope.time("run", by="rank").filter("attributed")
    assert by_rank["rank", "share"].rows() == [(0, 0.6), (1, 0.7)]


spans = strategies.tuples(
    strategies.sampled_from(["generate_sequences", "update_actor"]), *[strategies.integers(0, 12)] * 2
)


@pytest.mark.long
@settings(max_examples=10)
@given(strategies.lists(strategies.lists(spans, min_size=1, max_size=4), min_size=1, max_size=3))
@pytest.mark.notices("iterations-counted", "ranks-out-of-step")
def test_time_equals_a_count_of_whole_seconds(ranks):
    shutil.rmtree("run", ignore_errors=True)
    seconds = {}
    for rank, drawn in enumerate(ranks):
        ranges = [(name, min(a, b), max(a, b) + 1) for name, a, b in drawn]
        trace(*ranges, rank=rank)
        for name, start, end in ranges:
            seconds.setdefault(name, set()).update((rank, second) for second in range(start, end))
        seconds.setdefault("observed", set()).update(
            (rank, s) for s in range(min(r[1] for r in ranges), max(r[2] for r in ranges))
        )
    observed = seconds.pop("observed")
    busy = set().union(*seconds.values())
    wanted = {name: (len(own), len({second for _, second in own})) for name, own in seconds.items()}
    if observed - busy:
        wanted["unattributed"] = (len(observed - busy), len({s for _, s in observed} - {s for _, s in busy}))
    assert times(columns=("rank_s", "wall_s")) == wanted


@pytest.mark.notices("iterations-counted")
def test_passes_and_the_rest_add_up_to_the_task():
    trace(("update_actor", 0, 50), *forward(10), *backward(30))
    assert times(by="micro_batch_type") == {"FP": (1, 5, 5), "BP": (1, 3, 3), None: (0, 42, 42)}


@pytest.mark.notices("iterations-counted")
def test_a_driver_counts_only_where_no_worker_was_seen():
    trace(("step", 0, 20), ("gen", 0, 10), ("update_actor", 10, 20), rank=None, pid=1, name="driver.json")
    trace(("update_actor", 11, 19))
    assert times() == {"generate_sequences": (1, 10, 10), "update_actor": (1, 8, 8), "unattributed": (0, None, 2)}


@pytest.mark.notices("iterations-counted")
def test_one_task_under_nested_names_counts_once():
    trace(
        ("ActorHybridWorkerBase.update", 0, 10), ("ActorRolloutHybrid.update_actor", 1, 9), ("Actor.update_actor", 2, 8)
    )
    assert times() == {"update_actor": (1, 10, 10)}


def test_iterations_are_counted_by_actor_updates_and_can_be_mapped(cli):
    trace(
        ("generate_sequences", 0, 1),
        ("update_actor", 1, 2),
        ("update_weights", 2, 3),
        ("generate_sequences", 3, 4),
        ("update_actor", 5, 6),
    )
    trace(("compute_ref_log_prob", 0.5, 1), ("compute_ref_log_prob", 4, 5), rank=1)
    assert iterations() == [1, 1, 1, 1, 2, 2, 2]
    cli("ingest", "run")
    assert "counted from 1" in cli("time").err
    rows = cli.rows("time", "--by", "iteration", "--profiled-iterations", "10,20")
    assert {(row["iteration"], row["iteration_basis"]) for row in rows} == {(10, "given"), (20, "given")}
    cli("config", "--run", "run", "--profiled-iterations", "7")
    assert iterations(None) == [7, 7, 7, 7, None, None, None]
    assert "more iterations than" in cli("time").err


def test_a_number_in_the_file_name_or_an_enclosing_range_wins():
    trace(("step_40", 0, 5), ("update_actor", 1, 2), ("ProfilerStep#3", 6, 9), ("update_actor", 7, 8))
    trace(("update_actor", 10, 11), rank=1, name="actor_step12_rank1-of-2_pid101_20260101000000000.json.gz")
    assert iterations() == [40, 2, 12]


def test_mindspeeds_profiler_step_is_the_iteration_before():
    traces.ascend_capture("run/integrated", scaled([("ProfilerStep#4", 0, 5), ("Actor.update_actor", 1, 2)]))
    assert iterations() == [5]


@pytest.mark.notices("iterations-counted")
def test_a_discrete_capture_is_the_task_of_its_folder():
    traces.ascend_capture("run/actor_update", compute=scaled([(2, 3), (5, 6)]), form="json")
    assert times(columns=("count", "wall_s", "busy_s", "idle_s")) == {"update_actor": (1, 4, 2, 2)}


@pytest.mark.notices("iterations-counted")
def test_device_time_is_cut_to_the_task_and_unknown_without_a_device():
    trace(
        ("generate_sequences", 0, 10),
        ("update_actor", 10, 20),
        compute=[(0, 4), (8, 12)],
        communication=[(3, 5), (18, 20)],
    )
    trace(("compute_values", 0, 20), rank=1)
    assert times(columns=("busy_s", "communication_s", "idle_s")) == {
        "generate_sequences": (7, 2, 3),
        "update_actor": (4, 2, 6),
        "compute_values": (None, None, None),
    }


def test_stragglers():
    for rank, (first, second) in enumerate([(2, 3), (3, 3), (7, 9)]):
        trace(
            ("generate_sequences", 0, first),
            ("update_actor", 10, 11),
            ("generate_sequences", 20, 20 + second),
            rank=rank,
        )
    found = rollscope.stragglers("run", where="task = 'generate_sequences'")
    assert found["rank", "times_slowest", "iterations", "excess_s", "waited_s"].rows() == [(2, 2, 2, 5, 21)]


def test_a_trace_without_configured_names_says_which_it_has(cli):
    error = cli("time", trace(("my_rollout", 0, 5), ("my_update", 5, 6))).err
    assert "'my_rollout', 'my_update'" in error
    assert "aliases" in error


def log(*steps, name="run/metrics.jsonl"):
    lines = [
        {"step": n, "data": {f"timing_s/{key}": value for key, value in each.items()}}
        for n, each in enumerate(steps, 1)
    ]
    return write(name, lines).parent


def test_a_log_adds_no_nested_timer_and_places_validation_by_the_line():
    nested = {"gen": 6, "generate_sequences": 5, "reshard": 1, "agent_loop/tool_calls/max": 99}
    log(nested | {"step": 10, "testing": 3}, nested | {"step": 7, "testing": 3})
    assert times(columns=("rank_s", "wall_s", "share")) == {
        "generate_sequences": (None, 12, 0.6),
        "testing": (None, 6, 0.3),
        "unattributed": (None, 2, 0.1),
    }


@pytest.mark.notices("iterations-counted", "iterations-logged-twice")
def test_an_iteration_is_never_counted_from_both_or_from_two_logs(cli):
    for name in ("run/a.jsonl", "run/b.jsonl"):
        log({"gen": 6}, {"gen": 7}, name=name)
    trace(("generate_sequences", 0, 5))
    assert rollscope.time("run")["basis", "wall_s"].rows() == [("trace", 5), ("log", 7)]
    assert "Several logs" in cli("time", "run").err


def test_the_sample_run_puts_reward_beside_time():
    rollscope.ingest(PROJECT / "data/grpo")
    rows = rollscope.sql("FROM iterations WHERE basis = 'trace'")
    assert rows["iteration"].to_list() == [5, 15, 25]
    assert rows["mean_reward"].to_list() == pytest.approx(rows["logged_reward"].to_list())
    assert (rows["rollout_s"] + rows["actor_s"] < rows["wall_s"]).all()
    counts = rollscope.sql("SELECT task, micro_batch_type, count(*) / 6 FROM micro_batches GROUP BY ALL ORDER BY ALL")
    assert counts.rows() == [
        ("compute_log_prob", "FP", 2),
        ("compute_ref_log_prob", "FP", 2),
        ("update_actor", "BP", 2),
        ("update_actor", "FP", 2),
    ]


@pytest.mark.long
@pytest.mark.parametrize("name", ["grpo-cpu-fsdp2", "grpo-cpu-fsdp1-recompute"])
def test_real_runs_give_their_micro_batches_and_slow_rank(corpus, name):
    wanted = json.loads((corpus / "traces/EXPECTED.json").read_text())[name]["run"]
    rollscope.ingest(corpus / "traces" / name)
    found = (
        rollscope.sql("FROM micro_batches WHERE task <> 'generate_sequences'")
        .group_by("rank", "iteration", "task", "micro_batch_type")
        .len()
    )
    assert set(found.rows()) == {
        (rank, iteration, task, kind, count)
        for task, kinds in wanted["micro_batches_per_rank_and_iteration"].items()
        for kind, count in kinds.items()
        for rank in (0, 1)
        for iteration in (1, 2, 3)
        if count
    }
    assert rollscope.runs()["backend"].item() == wanted["backend"]
    slowest = rollscope.stragglers().filter(task="generate_sequences")["rank"].item()
    assert slowest == wanted["slowest_rank_in_generate_sequences"]


@pytest.mark.notices("no-configured-task")
def test_device_totals_agree_with_ascends_own(corpus):
    folder = corpus / "traces/ascend-json-2rank"
    got = rollscope.time(folder, by="rank")
    for rank in (0, 1):
        with (folder / f"rank{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT/step_trace_time.csv").open() as file:
            (own,) = ({key: float(value or 0) / 1e6 for key, value in row.items()} for row in csv.DictReader(file))
        wanted = own["Computing"] + own["Communication(Not Overlapped)"], own["Communication"], own["Free"]
        assert got.filter(rank=rank)["busy_s", "communication_s", "idle_s"].row(0) == pytest.approx(wanted, abs=2e-9)


def test_a_real_console_log_adds_up_to_its_step_timer(corpus):
    sums = json.loads((corpus / "traces/EXPECTED.json").read_text())["log-fsdp-grpo"]["qwen2-7b_math.log"]["timing_sum"]
    got = rollscope.time(corpus / "traces/log-fsdp-grpo")
    assert got.filter(task="generate_sequences")["wall_s"].item() == float(Decimal(sums["timing_s/gen"]["sum"]))
    assert got.select(pl.col("wall_s").sum()).item() == pytest.approx(float(sums["timing_s/step"]["sum"]), abs=0.1)


def test_a_critic_update_after_the_actors_stays_in_its_iteration():
    trace(
        *(
            (name, 3 * n + i, 3 * n + i + 1)
            for n in (0, 1)
            for i, name in enumerate(("compute_values", "update_actor", "update_critic"))
        )
    )
    assert iterations() == [1, 1, 1, 2, 2, 2]


def test_what_would_mislead_gets_a_warning(cli):
    log({"gen": 50, "update_actor": 1})
    trace(("update_actor", 0, 1), ("update_actor", 2, 3))
    trace(("update_actor", 2, 3), rank=1)
    error = cli("time", "run").err
    assert "lack generate_sequences, 98% of the logged time" in error
    assert "have from 1 to 2 iterations" in error
    assert rollscope.stragglers("run")["rank", "times_slowest"].rows() == [(None, 0)]


def megatron_passes(ranges):
    """The rule of docs/time.md, range by range. Returns the passes, and the number of ranges that are in none."""
    forwards, layers, waiting, strays = [], [], [], 0
    for name, start, end in sorted(ranges, key=lambda each: (each[1], -each[2], each[0] == BP)):
        if forwards and end <= forwards[-1][2]:
            layers[-1] += name == BP
        elif name == FP:
            forwards.append(("FP", start, end))
            layers.append(0)
        elif forwards:
            waiting.append((start, end))
        else:
            strays += 1
    backwards = []
    for count in layers:
        taken, waiting = waiting[: max(1, count)], waiting[max(1, count) :]
        if taken:
            backwards.append(("BP", taken[0][0], max(end for _, end in taken)))
    return forwards + backwards, strays + len(waiting)


@pytest.mark.long
def test_megatron_passes_among_ranges_that_overlap_and_tie():
    draw, wanted_passes, wanted_strays = random.Random(0), [], {}
    for rank in range(100):
        starts = draw.choices(range(1, 14), k=draw.randint(1, 14))
        ranges = [(draw.choice([FP, BP, BP]), start, start + draw.randint(1, 4)) for start in starts]
        trace(("update_actor", 0, 100), *ranges, rank=rank)
        found, wanted_strays[rank] = megatron_passes(ranges)
        wanted_passes += [(rank, *each) for each in found]
    rollscope.ingest("run", "store")
    store = rollscope.Store("store")
    seconds = f"(start_ns - {traces.EPOCH_NS}) / 1e9, (end_ns - {traces.EPOCH_NS}) / 1e9"
    found = rollscope.sql(f"SELECT rank, micro_batch_type, {seconds} FROM micro_batches", store).rows()
    assert sorted(found) == sorted(wanted_passes)
    strays = dict(rollscope.sql("SELECT rank, ranges FROM stray_backward_ranges", store).rows())
    assert strays == {rank: count for rank, count in wanted_strays.items() if count}
