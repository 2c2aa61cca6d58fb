"""The Gymnasium space that holds every value of an array."""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rollscope.exports.minari_arrays import Array


@dataclass
class Space:
    """The Gymnasium space of one array. A Box spans its whole type, since steps do not show an environment's bounds."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    low: int = 0
    high: int = 0
    characters: set[str] = field(default_factory=set)
    # The shape of a JPEG frame once it is decoded.
    frame: tuple[int, ...] | None = None

    @property
    def is_raw_image(self) -> bool:
        return bool(self.dtype == np.uint8 and len(self.shape) in (2, 3) and min(self.shape[:2]) >= 32)

    def takes(self, values: Array) -> bool:
        """Widens the space to the values, if that can be done."""
        if (values.dtype, values.shape[1:]) != (self.dtype, self.shape) or (self.dtype.hasobject and self.shape):
            return False
        if self.dtype.kind in "iu" and not self.shape:
            self.low, self.high = min(self.low, int(values.min())), max(self.high, int(values.max()))
        elif self.dtype.hasobject and isinstance(values[0], str):
            self.characters.update(*values)
            self.high = max(self.high, *map(len, values))
            return self.frame is None
        elif self.dtype.hasobject:
            frames = {self.frame or _frame_shape(values[0]), *map(_frame_shape, values)}
            self.frame = frames.pop()
            return not frames and not self.characters and self.frame is not None and min(self.frame[:2]) >= 32
        return True

    def described(self) -> dict[str, Any]:
        if self.frame:
            return _box(np.dtype(np.uint8), self.frame)
        if self.dtype.hasobject:
            return {
                "type": "Text",
                "min_length": 0,
                "max_length": self.high,
                "charset": "".join(sorted(self.characters)),
            }
        if self.dtype.kind in "iu" and not self.shape and self.high - self.low < (1 << 63) - 1:
            return {"type": "Discrete", "dtype": "int64", "start": self.low, "n": self.high - self.low + 1}
        return _box(self.dtype, self.shape)


def _box(dtype: np.dtype[Any], shape: tuple[int, ...]) -> dict[str, Any]:
    bounds = {"f": (-np.inf, np.inf), "b": (0, 1)}.get(dtype.kind) or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = (np.full(shape, bound, dtype).tolist() for bound in bounds)
    return {"type": "Box", "dtype": dtype.name, "shape": list(shape), "low": low, "high": high}


def _frame_shape(jpeg: bytes) -> tuple[int, ...] | None:
    """Height, width and, for colour, channels, from the start-of-frame segment."""
    at = 2
    while jpeg.startswith(b"\xff\xd8") and at + 10 <= len(jpeg):
        marker, length, _, height, width, channels = struct.unpack_from(">HHBHHB", jpeg, at)
        if marker in (0xFFC0, 0xFFC1, 0xFFC2):
            return (height, width) if channels == 1 else (height, width, channels)
        at += 2 + length
    return None
