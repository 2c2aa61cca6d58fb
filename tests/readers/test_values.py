import pyarrow as pa
import pytest

from rollscope.readers.values import convert


@pytest.mark.parametrize("other", [0.5, float("inf"), 2.0**64])
@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64()])
def test_a_whole_float_is_converted_whatever_is_beside_it(kind, other):
    converted = convert(pa.chunked_array([[1.7e12, other, None]]), kind)
    assert converted.values.to_pylist() == [1_700_000_000_000, None, None]
    assert converted.bad.to_pylist() == [False, True, False]


def test_and_so_is_its_spelling_as_an_id():
    assert convert(pa.chunked_array([[1.7e12, 0.5]]), pa.string()).values.to_pylist() == ["1700000000000", "0.5"]
