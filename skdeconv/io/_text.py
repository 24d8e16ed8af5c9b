"""Turn a file into text, within the size limit."""

import bz2
import gzip
import lzma
import unicodedata
import zlib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from skdeconv.exceptions import FileFormatError, Remedy

MAX_BYTES = 4 * 2**30
MAX_VALUES = 10**9
_CHUNK = 2**25

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_NOT_TEXT = {
    (b"\xd0\xcf\x11\xe0",): "an old .xls or a password-protected workbook. Save it as a plain .xlsx or CSV",
    (b"\x89HDF",): "an HDF5 file. Of those, only an uncompressed .h5ad or 10x .h5 is read, for expression",
    (
        b"%%MatrixMarket",
    ): "a Matrix Market file. Give the folder that holds it with its barcodes and features",
    (b"%PDF",): "a PDF. Save the table as CSV or .xlsx",
    (b"<!DOCTYPE", b"<html"): "a web page, perhaps left by a failed download. Download the table itself",
}


def decoded(path: Path, data: bytes, encoding: str | None) -> str:
    """The text of a file, with a line feed for every kind of line end."""
    # Judging the text itself would take some valid UTF-8 for Windows-1252, so the first that decodes wins.
    match = from_bytes(
        data,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    text = unicodedata.normalize("NFC", str(match))
    if match is None or text.count("\0", 0, 4096) > 0.02 * len(text[:4096]) + 1:
        raise FileFormatError(
            f"{path} is not text in the encoding {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as "
            "CSV UTF-8 or as .xlsx.",
            Remedy("Or name its encoding, as in {}.", "encoding", "shift_jis"),
        )
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


def too_large(path: Path, limit: str) -> FileFormatError:
    return FileFormatError(
        f"{path} is past the limit of {limit}. Split it, or save the matrix as .h5ad or zarr.",
        Remedy("read_anndata leaves those on disk at any size."),
    )


def damaged(path: Path, error: Exception) -> FileFormatError:
    return FileFormatError(f"{path} is truncated or damaged ({error}). Copy, save or download it again.")


def unpacked(path: Path) -> bytes:
    """The content of a file, which may be compressed."""
    size, data = path.stat().st_size, bytearray()
    with path.open("rb") as raw:
        unpack = next((f for magic, f in _UNPACKERS.items() if raw.peek(8).startswith(magic)), None)
        stream = unpack(raw) if unpack else raw
        try:
            for chunk in iter(lambda: stream.read(_CHUNK), b""):
                data += chunk
                # The rate so far foretells the unpacked size, with room for the rate to change.
                foretold = len(data) * size / raw.tell() / 1.2 if unpack and size else 0
                if max(size, len(data), foretold) > MAX_BYTES:
                    raise too_large(path, f"{MAX_BYTES / 2**30:g} GiB of text, once unpacked")
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise damaged(path, error) from None
    for magic, kind in _NOT_TEXT.items():
        if data.startswith(magic):
            raise FileFormatError(f"{path} is {kind}.")
    return bytes(data)
