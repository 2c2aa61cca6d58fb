"""All that a reader in another package needs. docs/plugins.md has a worked example."""

from rollscope.notices import Notice
from rollscope.readers.base import Batch, Reader
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import CannotContinueError, Cursor
from rollscope.sources.source import Source

__all__ = ["Batch", "CannotContinueError", "Cursor", "Notice", "Probe", "Reader", "Reading", "Source"]
