"""A zip archive's checksums do not cover its directory, where damage can hide a member."""

import copy
import re
import zipfile

# The signature of an entry, and the rest of its fixed fields.
_ENTRY = re.compile(rb"PK\x01\x02.{42}", re.DOTALL)


def check_directory(archive: zipfile.ZipFile) -> None:
    """Raises BadZipFile if an entry has another name than its member, or a length that takes in the next entry."""
    for member in archive.infolist():
        if _ENTRY.search(member.extra + member.comment):
            raise zipfile.BadZipFile("its directory is damaged")
        archive.open(as_stored(member)).close()  # This compares the two names.


def as_stored(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """Under this entry, zipfile hands over a member's packed bytes, whatever its method."""
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    return stored
