"""The sheets of an Excel workbook, each as CSV."""

import csv
import io
import warnings
from collections.abc import Iterator
from typing import IO, Any

MAX_ROWS, MAX_COLUMNS = 1_048_576, 256  # Excel's own limit; later columns are not read


def sheets(workbook: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """Raises ValueError for a damaged one."""
    import openpyxl  # which takes as long to import as a small log takes to read

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = openpyxl.load_workbook(workbook, read_only=True, data_only=True)
            texts = [(sheet.title, _text(sheet)) for sheet in book.worksheets]
    except (KeyError, IndexError, TypeError, AttributeError, SyntaxError) as error:
        raise ValueError(error) from None
    return iter(texts)


def _text(sheet: Any) -> bytes:
    sheet.reset_dimensions()  # which some writers state wrongly
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for _, row in zip(range(MAX_ROWS), sheet.iter_rows(values_only=True), strict=False):
        writer.writerow(row[:MAX_COLUMNS])
    return text.getvalue().encode()
