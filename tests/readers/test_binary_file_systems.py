"""The control and trace readers give the same on any file system as on this machine's."""

import pytest
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from rollscope.options import ReadOptions
from rollscope.readers import registry
from rollscope.readers.base import Batch
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.location import Location
from tests.samples import control, traces
from tests.support import write

RANGES = [("update_actor", 1, 2)]


def rllib_recording(folder):
    write(folder / "run-000001-00001/0.parquet", {"eps_id": ["a"], "rewards": [1.0], "terminateds": [True]})
    return folder


MAKERS = {
    **control.SAMPLES,
    **traces.SAMPLES,
    "minari-file": lambda folder: control.minari_dataset(folder, env="CartPole-v1") / "data/main_data.hdf5",
    "minari-arrow": lambda folder: control.minari_dataset(folder, storage="arrow"),
    "minari-part": lambda folder: control.minari_dataset(folder, storage="parquet") / "data/1/part-0.parquet",
    "lerobot-3": lambda folder: control.lerobot_dataset(folder, version=3),
    "lerobot-chunk": lambda folder: control.lerobot_dataset(folder) / "data/chunk-000",
    "rllib-recording": rllib_recording,
    "ascend-db-capture": lambda folder: traces.ascend_capture(folder, RANGES),
    "ascend-json-capture": lambda folder: traces.ascend_capture(folder, RANGES, form="json", rank=3),
    "torch-gzip": lambda folder: traces.kineto_json(folder / "trace.json.gz", RANGES),
}


def outcome(path, scratch):
    reader, source = registry.detect(Probe(path, ReadOptions(), path.is_dir(), named=True), [])
    reading = Reading.of(path, ReadOptions(), scratch)
    batches = [each for each in registry.read(reader.name, reading) if isinstance(each, Batch)]
    return {
        "reader": reader.name,
        "sidecars": [(sidecar.name, sidecar.exists()) for sidecar in source.sidecar_paths],
        "rows": [(batch.table, row) for batch in batches for row in batch.data.to_pylist()],
        "notices": reading.notices,
    }


@pytest.mark.parametrize("name", MAKERS)
def test_a_source_needs_no_path_on_this_machine(tmp_path, name):
    bucket = tmp_path / "bucket"
    path = MAKERS[name](bucket / "run")
    elsewhere = Location(str(path.relative_to(bucket)), SubTreeFileSystem(str(bucket), LocalFileSystem()))
    expected = outcome(Location.local(path), tmp_path / "scratch")
    assert expected["rows"]
    assert outcome(elsewhere, tmp_path / "scratch") == expected
