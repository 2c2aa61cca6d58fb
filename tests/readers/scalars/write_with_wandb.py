"""Writes runs into the current folder with W&B, and saves each one's history as W&B's protobuf classes decode it."""

import json
import struct
from pathlib import Path

import wandb
from wandb.proto.wandb_internal_pb2 import Record

HERE = Path.cwd()
SETTINGS = wandb.Settings(
    mode="offline",
    x_disable_stats=True,
    x_disable_machine_info=True,
    console="wrap",
    host="planted-host",
    username="planted-user",
    git_remote_url="https://example.org/planted-remote.git",
    git_commit="0" * 40,
)
CONFIG = {
    "optim": {"lr": 1e-4, "name": "adam"},
    "logging_dir": "runs/Dec25_20-18-03_planted-host",
    "output_dir": f"{HERE}/out",
    "notify": "planted-mail@example.org",
    "data": ["/home/planted-user/data"],
}


def history(run):
    data, at, record, rows = Path(run.settings.sync_file).read_bytes(), 7, b"", []
    while at < len(data):
        _, length, kind = struct.unpack_from("<IHB", data, at)
        record += data[at + 7 : at + 7 + length]
        at += 7 + length
        if -at % 32768 < 7:
            at += -at % 32768
        if kind in (1, 4):
            items, record = Record.FromString(record).history.item, b""
            rows.append({"/".join(item.nested_key) or item.key: json.loads(item.value_json) for item in items})
    return [row for row in rows if row]


with wandb.init(id="declared", name="first try", config=CONFIG, settings=SETTINGS) as declared:
    print("planted-console")
    declared.define_metric("*", step_metric="clock")
    for step in range(1, 201):
        nested = {"logit": {"first": step / 7}}
        declared.log({"clock": 10 * step, "reward": step / 3, "policy": nested, "note": "planted-text", "ok": True})
    declared.log({"loss": float("nan"), "kl": float("-inf"), "weights": wandb.Histogram([1, 2, 3])})
    declared.config.update({"late": 1})

passed = wandb.init(id="passed", name="second try", settings=SETTINGS)
for step in (100, 200, 300):
    passed.log({"score": step / 8, "iteration": step // 100}, step=step)
passed.finish(exit_code=1)

Path("history.json").write_text(json.dumps({"declared": history(declared), "passed": history(passed)}))
