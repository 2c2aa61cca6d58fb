"""Decodes the events of one file: its scalars, its hyperparameters and its purge marker."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rollscope.readers.scalars.protobuf import Flags, Messages, Spans, numbers_at
from rollscope.readers.scalars.tensorboard import hparams

# The fields of Event, SessionLog, Summary, Summary.Value, SummaryMetadata, PluginData and TensorProto, a line for each.
_WALL_TIME, _STEP, _SUMMARY, _SESSION_LOG = 1, 2, 5, 7
_STATUS = 1
_VALUE = 1
_TAG, _SIMPLE_VALUE, _TENSOR, _METADATA = 1, 2, 8, 9
_PLUGIN_DATA = 1
_PLUGIN_NAME, _PLUGIN_CONTENT = 1, 2
_DTYPE, _TENSOR_CONTENT, _FLOAT_VAL, _DOUBLE_VAL, _STRING_VAL = 1, 4, 5, 6, 8

_START = 1
# For TensorFlow's codes of float32 and float64: the NumPy type, and the field that may stand in for tensor_content.
_FLOAT_TYPES = {1: ("<f4", _FLOAT_VAL), 2: ("<f8", _DOUBLE_VAL)}

SCALARS = pa.schema(
    {
        "iteration": pa.int64(),
        "name": pa.dictionary(pa.int32(), pa.string()),
        "value": pa.float64(),
        "wall_time": pa.float64(),
    }
)


@dataclass
class Events:
    """What a file has said so far, apart from its values."""

    # The plugin of each tag that states one. Only a tag's first value has to.
    plugins: dict[str, str] = field(default_factory=dict)
    scalar_tags: list[str] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    resumes_at: int | None = None

    def decode(self, records: Spans) -> pa.Table:
        """The scalars among the next records. Their `name` is the tag, dictionary-encoded."""
        events = Messages(records)
        summaries = events.children(_SUMMARY)
        values = summaries.children(_VALUE)
        tags, codes = values.single(_TAG).coded_texts()

        numbers, is_scalar = values.floats(_SIMPLE_VALUE), values.has(_SIMPLE_VALUE)
        if not is_scalar.all():
            self._note_plugins(values, tags, codes)
            self._note_params(values, tags, codes)
            may_be_scalar = np.array([self.plugins.get(tag, "scalars") == "scalars" for tag in tags])
            tensors = np.flatnonzero(may_be_scalar[codes] & ~is_scalar)
            numbers[tensors], is_scalar[tensors] = _numbers(Messages(values.single(_TENSOR)[tensors]))

        rows = summaries.parents[values.parents[is_scalar]]
        steps, codes = events.integers(_STEP), codes[is_scalar]
        if not self.scalar_tags:
            self._note_purge(events, before=rows[0] if len(rows) else len(events))
        used_tags = [tags[code] for code in np.flatnonzero(np.bincount(codes))]
        self.scalar_tags = sorted({*self.scalar_tags, *used_tags})
        times = events.doubles(_WALL_TIME)[rows]
        return pa.table(
            {
                "iteration": steps[rows],
                "name": pa.DictionaryArray.from_arrays(codes, pa.array(tags, pa.string())),
                "value": numbers[is_scalar],
                "wall_time": pa.array(times, mask=times == 0),
            }
        )

    def _note_plugins(self, values: Messages, tags: list[str], codes: NDArray[np.int32]) -> None:
        is_new = np.array([tag not in self.plugins for tag in tags])
        stating = np.flatnonzero(is_new[codes] & values.has(_METADATA))
        new_codes, firsts = np.unique(codes[stating], return_index=True)
        in_order = np.argsort(firsts)
        names = _plugin_data(values.where(stating[firsts[in_order]])).single(_PLUGIN_NAME).texts()
        for code, name in zip(new_codes[in_order], names, strict=True):
            if name:
                self.plugins[tags[code]] = name

    def _note_params(self, values: Messages, tags: list[str], codes: NDArray[np.int32]) -> None:
        for code, tag in enumerate(tags):
            if tag == hparams.SESSION_START:
                contents = _plugin_data(values.where(codes == code)).child(_PLUGIN_CONTENT)
                self.params |= hparams.of_sessions(contents)
            elif tag in hparams.TABLE_TAGS:
                for text in values.where(codes == code).child(_TENSOR).repeated(_STRING_VAL).texts():
                    self.params |= hparams.of_table(text)

    def _note_purge(self, events: Messages, before: int) -> None:
        """A marker after the file's first value needs no note, since the steps then go back within the file."""
        logs = events.children(_SESSION_LOG)
        markers = logs.parents[(logs.integers(_STATUS) == _START) & (logs.parents < before)]
        if len(markers):
            self.resumes_at = int(events.integers(_STEP)[markers[-1]])


def _plugin_data(values: Messages) -> Messages:
    return values.child(_METADATA).child(_PLUGIN_DATA)


def _numbers(tensors: Messages) -> tuple[NDArray[np.float64], Flags]:
    """The number in each tensor, and whether it holds exactly one."""
    numbers, is_number = np.zeros(len(tensors)), np.zeros(len(tensors), np.bool_)
    dtypes = tensors.integers(_DTYPE)
    for code, (dtype, own_field) in _FLOAT_TYPES.items():
        for content in (tensors.single(_TENSOR_CONTENT), tensors.single(own_field)):
            chosen = (dtypes == code) & (content.sizes == np.dtype(dtype).itemsize)
            with np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
                numbers[chosen] = numbers_at(content.data, content.starts[chosen], dtype)
            is_number |= chosen
    return numbers, is_number
