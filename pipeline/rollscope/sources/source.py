"""What a reader finds, and is later given to read."""

import io
from dataclasses import dataclass
from functools import cached_property

from pyarrow.fs import FileInfo, FileSystem

from rollscope.sources.location import Location


@dataclass
class Source:
    """A file, or a dataset's folder, and the files beside it that its rows depend on.

    Attributes:
        fs: The file system that holds them.
        main: The file or folder.
        sidecars: Other files that the reader looks at, whether or not they exist yet. When one appears, changes or
            goes, the source is read again.
    """

    fs: FileSystem
    main: FileInfo
    sidecars: tuple[FileInfo, ...] = ()

    @classmethod
    def at(cls, path: Location, *sidecars: Location) -> "Source":
        return cls(path.fs, path.info(), tuple(sidecar.info() for sidecar in sidecars))

    @cached_property
    def path(self) -> Location:
        return Location.of(self.fs, self.main)

    @property
    def sidecar_paths(self) -> tuple[Location, ...]:
        return tuple(Location.of(self.fs, info) for info in self.sidecars)

    def open(self) -> io.BufferedReader:
        """The main file's bytes, up to the size in `main`. What is appended meanwhile is left for the next ingest."""
        return self.path.open(size=self.main.size)
