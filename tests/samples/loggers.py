"""Small files of TensorBoard, W&B and MLflow, written byte by byte. Their own tests also use the real writers."""

import json
import struct
import zlib

import google_crc32c

from tests.samples._declared import Declared
from tests.support import write

STEPS = {1: {"reward": 0.25, "entropy": 2.0}, 2: {"reward": 0.5, "entropy": 1.5}}
EVENTS = "events.out.tfevents.1700000000.host"
RUN_ID = "0123456789abcdef0123456789abcdef"


def _varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def field(number, *values):
    """A protobuf field: an integer, a double, or texts and encoded fields one after another."""
    if isinstance(values[0], int):
        return _varint(number * 8) + _varint(values[0])
    if isinstance(values[0], float):
        return _varint(number * 8 + 1) + struct.pack("<d", values[0])
    content = b"".join(value.encode() if isinstance(value, str) else value for value in values)
    return _varint(number * 8 + 2) + _varint(len(content)) + content


def tf_record(payload):
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    return checked(struct.pack("<Q", len(payload))) + checked(payload)


def scalar_event(step, tag, value):
    simple_value = b"\x15" + struct.pack("<f", value)
    return tf_record(field(1, 1.7e9 + step) + field(2, step) + field(5, field(1, field(1, tag), simple_value)))


VERSION_EVENT = tf_record(field(1, 1.7e9) + field(3, "brain.Event:2"))


def wandb_bytes(records):
    data = bytearray(b":W&B\xe1\xbe\x00")
    for record in records:
        is_first = True
        while record:
            if -len(data) % 32768 < 7:
                data += bytes(-len(data) % 32768)
            room = 32768 - len(data) % 32768 - 7
            part, record = record[:room], record[room:]
            kind = {(True, False): 1, (True, True): 2, (False, True): 3, (False, False): 4}[is_first, bool(record)]
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + part), len(part), kind) + part
            is_first = False
    return bytes(data)


def wandb_items(values):
    """As old versions write them: one key, with any nesting inside the JSON."""
    return [field(1, field(1, key), field(16, json.dumps(value))) for key, value in values.items()]


def wandb_history(step, values):
    return field(2, *wandb_items(values | {"_step": step, "_timestamp": 1.7e9 + step}))


def wandb_run(config=None):
    return field(17, field(1, "abc123"), field(4, *wandb_items(config or {"seed": 0})))


def tensorboard(folder):
    events = [scalar_event(step, *pair) for step, values in STEPS.items() for pair in values.items()]
    return write(folder / EVENTS, VERSION_EVENT + b"".join(events))


def wandb(folder):
    records = [wandb_run(), *(wandb_history(*row) for row in STEPS.items())]
    return write(folder / "run-abc123.wandb", wandb_bytes(records))


def mlflow(folder):
    run = folder / "mlruns/0" / RUN_ID
    write(run / "meta.yaml", "lifecycle_stage: active\n")
    for name in STEPS[1]:
        lines = (f"170000000{step}000 {values[name]} {step}\n" for step, values in STEPS.items())
        write(run / "metrics" / name, "".join(lines))
    return run


def _declared(cut_at, lost):
    rows = [(step, name, value) for step, values in STEPS.items() for name, value in values.items()]
    before_cut = [row for row in rows if row[:2] not in lost]
    return Declared({"trainer_metrics": rows}, cut_at, {"trainer_metrics": before_cut}, cut_is_normal=True)


SAMPLES = {"tensorboard": tensorboard, "wandb": wandb, "mlflow": mlflow}
DECLARED = {
    "tensorboard": _declared("entropy", lost=[(2, "entropy")]),
    "wandb": _declared("entropy", lost=[(2, "reward"), (2, "entropy")]),
    "mlflow": _declared("5 2", lost=[(2, "reward")]),
}
