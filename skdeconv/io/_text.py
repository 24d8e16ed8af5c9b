"""Turn a file into lines of text, within the size limit."""

import bz2
import gzip
import lzma
import unicodedata
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

MAX_BYTES = 4 * 2**30
MAX_LINES = 20_000_000
MAX_LINE_LENGTH = 50_000_000
_CHUNK = 2**25

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old .xls or a password-protected workbook. Save it as a plain .xlsx or CSV",
    b"\x89HDF": "an HDF5 file. Of those, only an uncompressed .h5ad is read, for expression or samples",
    b"X\n\x00": "an R data file. Save the table from R with write.csv",
    b"RDX": "an R data file. Save the table from R with write.csv",
    b"%%MatrixMarket": "a Matrix Market file. Read it with scanpy.read_10x_mtx and save it as .h5ad",
    b"^DATABASE": "a GEO SOFT file. Download the series matrix instead",
    b"%PDF": "a PDF. Save the table as CSV or .xlsx",
    b"<!DOCTYPE": "a web page, perhaps left by a failed download. Download the table itself",
    b"<html": "a web page, perhaps left by a failed download. Download the table itself",
}


def read_lines(path: Path, encoding: str | None) -> list[str]:
    """The lines of a text file, which may be compressed."""
    text = unicodedata.normalize("NFC", _decode(path, _read_bytes(path), encoding))
    if text.count("\0", 0, 4096) > 0.02 * len(text[:4096]) + 1:
        raise ValueError(f"{path} is not a text table. Save it as CSV UTF-8 or as .xlsx.")
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES or max(map(len, lines := text.split("\n"))) > MAX_LINE_LENGTH:
        raise too_large(path, f"{MAX_LINES:,} lines of {MAX_LINE_LENGTH:,} characters")
    return lines


def too_large(path: Path, limit: str) -> ValueError:
    return ValueError(
        f"{path} is past the limit of {limit}. Split it, or save the matrix as .h5ad or zarr, which "
        "read_anndata leaves on disk at any size."
    )


def _read_bytes(path: Path) -> bytes:
    size, chunks, unpacked = path.stat().st_size, [], 0
    with path.open("rb") as raw:
        unpack = next((f for magic, f in _UNPACKERS.items() if raw.peek(8).startswith(magic)), None)
        stream = unpack(raw) if unpack else raw
        try:
            while chunk := stream.read(_CHUNK):
                chunks.append(chunk)
                unpacked += len(chunk)
                # The rate so far foretells the unpacked size, with room for the rate to change.
                foretold = unpacked * size / raw.tell() / 1.2 if unpack and size else 0
                if max(size, unpacked, foretold) > MAX_BYTES:
                    raise too_large(path, f"{MAX_BYTES / 2**30:g} GiB of text, once unpacked")
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(
                f"{path} is truncated or damaged ({error}). Copy or download it again."
            ) from None
    for magic, kind in _NOT_TEXT.items():
        if chunks and chunks[0].startswith(magic):
            raise ValueError(f"{path} is {kind}.")
    return b"".join(chunks)


def _decode(path: Path, data: bytes, encoding: str | None) -> str:
    # Judging the text itself would take some valid UTF-8 for Windows-1252, so the first that decodes wins.
    match = from_bytes(
        data,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise ValueError(
            f"{path} is not text in the encoding {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as "
            'CSV UTF-8, or name its encoding, as in encoding="shift_jis".'
        )
    return str(match)
