import math
import random
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.summary import Writer
from tensorboard.util.tensor_util import make_ndarray
from tensorboardX import SummaryWriter

import rollscope
from rollscope.readers.scalars.tensorboard import reader, records
from tests.growth import grow
from tests.readers.scalars.stored import counted, params, scalars, trials
from tests.samples.loggers import EVENTS, VERSION_EVENT, field, scalar_event, tf_record
from tests.support import write

TEN_EVENTS = [scalar_event(step, "reward", step / 4) for step in range(1, 11)]


def as_tensorboard_reads(folder):
    accumulator = EventAccumulator(str(folder), tensor_size_guidance={"scalars": 0}).Reload()
    return [
        (event.step, tag, make_ndarray(event.tensor_proto).item(), event.wall_time)
        for tag in accumulator.PluginTagToContent("scalars")
        for event in accumulator.Tensors(tag)
    ]


def rewards(steps):
    return counted((step, "reward", step / 4) for step in steps)


@pytest.fixture(params=[64, 1 << 20], ids=["tiny blocks", "one block"])
def block_bytes(request, monkeypatch):
    monkeypatch.setattr(records, "_BLOCK_BYTES", request.param)
    monkeypatch.setattr(reader, "_BATCH_ROWS", 40)


def test_scalars_among_other_summaries_are_what_tensorboard_reads(block_bytes):
    rng = random.Random(0)
    with SummaryWriter("run") as writer:
        for step in [0, 1, 127, 128, 16_384, 2**31, 2**53 + 1]:
            for tag in ["a", "récompense/mean", "long" * 50]:
                writer.add_scalar(tag, rng.gauss(0, 1), step)
            writer.add_scalar("odd", rng.choice([0, math.inf, math.nan]), step)
            writer.add_histogram("weights", np.arange(50), step)
            writer.add_text("note", "text", step)
        writer.add_text("over 64 KiB", "x" * 70_000)
        writer.add_scalar("last", 1, -5)
    expected = as_tensorboard_reads("run")
    assert len(expected) == 29
    rollscope.ingest("run")
    assert scalars() == counted(row[:3] for row in expected)
    times = rollscope.sql("SELECT wall_time FROM _stored('scalars')")["wall_time"]
    assert sorted(times) == sorted(row[3] for row in expected)


def test_tensors_are_what_tensorboard_reads(block_bytes):
    writer = Writer("run")
    for step in range(5):
        writer.add_scalar("reward", step / 3, step)
    writer.close()
    rollscope.ingest("run")
    assert scalars() == counted(row[:3] for row in as_tensorboard_reads("run"))
    assert scalars().total() == 5


def tensor_event(step, tag, value, plugin=None):
    metadata = field(9, field(1, field(1, plugin))) if plugin else b""
    tensor = field(8, field(1, 2), field(4, np.float64(value).tobytes()))
    return tf_record(field(1, 1.7e9) + field(2, step) + field(5, field(1, field(1, tag), tensor, metadata)))


@pytest.mark.long
def test_the_plugin_of_a_tags_first_tensor_holds_while_the_file_grows():
    firsts = [tensor_event(1, "loss", 0.1, "scalars"), tensor_event(1, "mesh", 7, "mesh")]
    start = VERSION_EVENT + b"".join(firsts)
    content = start + tensor_event(2, "loss", 0.2) + tensor_event(2, "mesh", 8)
    assert grow(Path("run", EVENTS), content, [len(start)]) == [False, True]
    rollscope.ingest("run")
    assert scalars() == counted([(1, "loss", 0.1), (2, "loss", 0.2)])


@pytest.mark.long
def test_a_file_is_read_on_from_any_cut():
    start = VERSION_EVENT + TEN_EVENTS[0]
    cuts = [len(VERSION_EVENT), *(len(start) + more for more in (0, 5, 12, 30, 100))]
    assert grow(Path("run", EVENTS), VERSION_EVENT + b"".join(TEN_EVENTS), cuts) == [False, False, *[True] * 5]


def test_records_inside_a_text_are_not_read():
    inner = tf_record(field(1, 1.7e9) + field(4, b"".join(TEN_EVENTS[5:])))
    write(Path("run", EVENTS), VERSION_EVENT + TEN_EVENTS[0] + inner + TEN_EVENTS[1])
    rollscope.ingest("run")
    assert scalars() == rewards([1, 2])


@pytest.mark.long
@pytest.mark.parametrize("byte", [0, 5, 9, 12, -6, -1], ids=["length", "high", "its check", "key", "value", "check"])
def test_a_flipped_bit_loses_one_record_and_is_reported_with_its_offset(byte, block_bytes):
    before = VERSION_EVENT + b"".join(TEN_EVENTS[:4])
    damaged = bytearray(TEN_EVENTS[4])
    damaged[byte] ^= 0x10
    write(Path("run", EVENTS), before + damaged + b"".join(TEN_EVENTS[5:]))
    with pytest.warns(rollscope.RollscopeWarning, match=f"at byte {len(before)} has a bad checksum"):
        rollscope.ingest("run")
    with pytest.warns(rollscope.RollscopeWarning, match="bad checksum"):
        steps = rollscope.sql("SELECT iteration FROM trainer_metrics ORDER BY 1")["iteration"].to_list()
    assert steps == [1, 2, 3, 4, 6, 7, 8, 9, 10]


def test_a_file_with_a_damaged_start_warns_in_a_query_and_is_refused_with_strict(cli):
    write(Path("run", EVENTS), bytes(100) + b"".join(TEN_EVENTS))
    ran = cli("sql", "SELECT count(*) FROM trainer_metrics", "run", "--format", "csv")
    assert ran.out.split()[-1] == "10"
    assert "at byte 0 has a bad checksum" in ran.err
    assert "bad checksum" in cli("ingest", "run", "--strict", code=3).err


@pytest.mark.long
def test_a_damaged_file_that_grows_equals_a_fresh_read():
    content = VERSION_EVENT + TEN_EVENTS[0] + b"junk" * 9 + b"".join(TEN_EVENTS[1:])
    assert not any(grow(Path("run", EVENTS), content, [90, 200]))


def test_payloads_that_are_no_protobuf_are_passed_over():
    rng = random.Random(0)
    junk = [tf_record(rng.choice([b"", b"\x2a\x05\x0a\x03"]) + rng.randbytes(rng.randrange(30))) for _ in range(300)]
    write(Path("run", EVENTS), VERSION_EVENT + b"".join(junk + TEN_EVENTS))
    rollscope.ingest("run")
    assert scalars() == rewards(range(1, 11))


def test_a_data_set_of_tf_records_is_not_taken():
    write("data.tfrecord", tf_record(field(1, "features")))
    with pytest.raises(rollscope.InputError, match="no format"):
        rollscope.ingest("data.tfrecord")


@pytest.mark.notices("restarted")
def test_a_purge_marker_voids_earlier_values_before_the_job_gets_there_again():
    with SummaryWriter("run", filename_suffix=".1") as writer:
        for step in range(1, 6):
            writer.add_scalar("reward", step, step)
    SummaryWriter("run", purge_step=3, filename_suffix=".2").close()
    rollscope.ingest("run")
    assert rollscope.sql("SELECT list(iteration ORDER BY iteration) FROM trainer_metrics").item().to_list() == [1, 2]


def test_the_subfolders_of_add_scalars_and_add_hparams_are_no_trials():
    with SummaryWriter("run") as writer:
        writer.add_scalar("reward", 1, 5)
        writer.add_scalars("policy/logit", {"first": 2, "last": 3}, 5)
        writer.add_hparams({"lr": 1e-4, "layers": 2, "algo": "ppo", "clip": False}, {"reward": 4})
    write(Path("run/loss_pytorch", EVENTS), VERSION_EVENT + scalar_event(5, "loss", 6))
    rollscope.ingest("run")
    assert trials("trial") == [("run",)]
    assert params() == {"lr": "0.0001", "layers": "2", "algo": "ppo", "clip": "false"}
    names = {"reward": 1, "policy/logit/first": 2, "policy/logit/last": 3, "hparam/reward": 4, "loss/pytorch": 6}
    assert dict(rollscope.sql("SELECT name, value FROM trainer_metrics").rows()) == names


def test_a_writer_that_only_adds_hparams_has_a_trial_for_each_call():
    with SummaryWriter("search") as writer:
        for number in range(2):
            writer.add_hparams({"depth": number}, {"score": number}, name=f"try{number}")
    rollscope.ingest("search")
    assert trials("trial") == [("try0",), ("try1",)]
    assert params("try1") == {"depth": "1"}


def test_a_folder_that_is_named_after_its_first_tag_is_a_trial_once_it_has_another():
    write(Path("runs", EVENTS), VERSION_EVENT)
    start = VERSION_EVENT + TEN_EVENTS[0]
    content = start + scalar_event(1, "loss", 1)
    assert grow(Path("runs/reward_shaping", EVENTS), content, [len(start)]) == [False, False]


def test_train_and_validation_folders_are_one_trial_with_distinct_names():
    for folder, value in [("a/train", 1), ("a/validation", 2), ("test", 3)]:
        write(Path("runs", folder, EVENTS), VERSION_EVENT + scalar_event(1, "epoch_loss", value))
    rollscope.ingest("runs")
    assert rollscope.sql("SELECT trial, name, value FROM trainer_metrics ORDER BY value").rows() == [
        ("a", "train/epoch_loss", 1),
        ("a", "validation/epoch_loss", 2),
        ("test", "epoch_loss", 3),
    ]


def test_cleanrls_table_gives_params_and_no_secret_is_kept_in_the_cursor():
    config = {"seed": 1, "env_id": "a|b", "target_kl": None, "api_key": "planted-secret"}
    with SummaryWriter("run") as writer:
        rows = "\n".join(f"|{key}|{value}|" for key, value in config.items())
        writer.add_text("hyperparameters", f"|param|value|\n|-|-|\n{rows}")
        writer.add_scalar("reward", 1, 1)
    rollscope.ingest("run")
    assert params() == {"seed": "1", "env_id": "a|b", "target_kl": None, "api_key": "<redacted>"}
    assert "planted-secret" not in repr(rollscope.sql("FROM _stored('sources')").rows())


@pytest.mark.notices("seconds-as-steps")
def test_rsl_rls_copies_over_seconds_are_left_out():
    events = [(1, "Train/mean_reward", 2), (900, "Train/mean_reward/time", 2), (1, "rollout/time", 3)]
    write(Path("run", EVENTS), VERSION_EVENT + b"".join(scalar_event(*event) for event in events))
    rollscope.ingest("run")
    assert scalars() == counted([events[0], events[2]])
