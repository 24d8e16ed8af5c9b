"""Turn the tables that R and Parquet store into lines of tab-separated text, to be read as any other."""

import re
import warnings
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from skdeconv._expression import listing
from skdeconv.exceptions import FileFormatError
from skdeconv.io._text import MAX_VALUES, damaged, too_large
from skdeconv.io._workbook import choose_sheet

R_DATA, PARQUET = (b"X\n\0", b"RDX"), b"PAR1\x15"

# The line that gives the matrix of an object ``x``. A class comes before those that it may hold.
_EXPORTS = {
    "Seurat": 'SeuratObject::GetAssayData(x, layer = "counts")',
    "DESeqDataSet": "DESeq2::counts(x)",
    "SingleCellExperiment|(?:Ranged)?SummarizedExperiment|DESeqTransform": "SummarizedExperiment::assay(x)",
    "ExpressionSet": "Biobase::exprs(x)",
}


def parquet_lines(path: Path, data: bytes) -> list[str]:
    if not find_spec("pyarrow"):
        raise FileFormatError(f"{path} is a Parquet file. To read it, run: pip install pyarrow")
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(BytesIO(data))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_VALUES:
            raise too_large(path, f"{MAX_VALUES:,} values")
        return _as_lines(file.read().to_pandas())
    except (ArrowException, OSError) as error:
        raise damaged(path, error) from None


def r_lines(path: Path, data: bytes, name: str | None, topic: str | None) -> list[str]:
    """A matrix or data frame. Those of a list or an .RData file are chosen as a workbook's sheets are."""
    import rdata  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"):  # about the classes that it has no rule for
            saved = rdata.conversion.convert(rdata.parser.parse_data(data))
    except Exception:  # it fails in many ways on the objects that it does not know
        saved = None
    objects = saved if isinstance(saved, dict) else {name or "x": saved}
    tables = {str(key): x for key, x in objects.items() if getattr(x, "ndim", 0) == 2 and hasattr(x, "loc")}
    if not tables:
        export = next(
            (r for kind, r in _EXPORTS.items() if re.search(f"\0.(?:{kind})\0".encode(), data, re.S)), "x"
        )
        load = "get(load({!r})[1])" if data.startswith(b"RDX") else "readRDS({!r})"
        raise FileFormatError(
            f"{path} holds no plain matrix or data frame with names, or is damaged. Export it in R: "
            f"x <- {load.format(path.name)}; write.csv(as.matrix({export}), 'expression.csv')"
        )
    if name is not None and name not in tables:
        raise FileFormatError(f"{path} has no table {name!r}, only {listing(tables, 10)}.")
    sheets = {key: _as_lines(x) for key, x in tables.items() if name in (None, key)}
    return sheets[choose_sheet(path, sheets, topic)]


def _as_lines(table: Any) -> list[str]:
    frame = table if isinstance(table, pd.DataFrame) else table.to_pandas().rename_axis(index=None)
    has_names = not isinstance(frame.index, pd.RangeIndex)
    return frame.convert_dtypes().to_csv(sep="\t", index=has_names, lineterminator="\n").split("\n")
