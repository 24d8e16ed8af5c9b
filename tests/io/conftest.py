import pytest
from openpyxl import Workbook


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def write(content, name="table.txt", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    """Writes sheets, each a list of rows, to a workbook, and gives its path."""

    def write(**sheets):
        book = Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            page = book.create_sheet(title)
            for row in rows:
                page.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write
