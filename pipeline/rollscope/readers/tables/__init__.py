"""Step and episode tables that anybody may have written, whose columns are matched by name."""

from rollscope.readers.tables.batches import table_batches

__all__ = ["table_batches"]
