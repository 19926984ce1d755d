"""One sheet of an Excel workbook, as text."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from ab_pipeline.errors import did_you_mean
from ab_pipeline.sources.columns import key
from ab_pipeline.sources.formats.tables import (
    SEARCHED_ROWS,
    SURE,
    Request,
    Rows,
    UnreadableFileError,
    at_lines,
    column_names,
    likeness,
    text_table,
)
from ab_pipeline.sources.formats.text import BLOCK
from ab_pipeline.wording import listed

LARGEST_UNPACKED = 1_000_000_000
MOST_CELLS = 50_000_000

_ROWS_AT_ONCE = 50_000
_SHEETS = "xl/worksheets/"
_NEVER_CALCULATED = re.compile(
    rb'<c (r="\w+")(?:(?!t="str")[^<>])*><f[^<>]*?(?:/>|>([^<]*)</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(file: IO[bytes], request: Request) -> Iterator[Rows]:
    if zipfile.is_zipfile(file):
        archive = zipfile.ZipFile(file)
        _check_size(archive)
        file = _with_formulas_as_text(archive) or file
    file.seek(0)
    try:
        sheet = _chosen_sheet(CalamineWorkbook.from_filelike(file), request)
    except CalamineError as error:
        cause = f"the workbook cannot be opened ({error}). Save it again, with no password."
        raise UnreadableFileError(cause) from None
    if sheet is None:
        return
    names, header_line = _header_of(sheet, request)
    header, rows = column_names(tuple(names)), islice(_text_rows(sheet), header_line, None)
    line = header_line + 1
    while (batch := list(islice(rows, _ROWS_AT_ONCE))) or line == header_line + 1:
        table = at_lines(text_table(header, batch), range(line, line + len(batch)))
        yield Rows("sheet", header, table)
        line += _ROWS_AT_ONCE


def _chosen_sheet(book: CalamineWorkbook, request: Request) -> CalamineSheet | None:
    if request.sheet:
        names = {name.strip().casefold(): name for name in book.sheet_names}
        if request.sheet.casefold() not in names:
            nearest = did_you_mean(request.sheet, book.sheet_names)
            known = nearest or f" Set `sheet` to one of {listed(book.sheet_names)}."
            raise UnreadableFileError(f"it has no sheet '{request.sheet}'.{known}")
        sheet = _sheet(book, names[request.sheet.casefold()])
        return sheet if sheet.height else None
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for name in visible if (sheet := _sheet(book, name)).height]
    if not sheets:
        return None
    headers = [_header_of(sheet, request) for sheet in sheets]
    scores = [likeness(header, request) for header, _ in headers]
    best = max(scores)
    widest = set(map(key, headers[scores.index(best)][0]))
    rivals = [
        sheet.name
        for sheet, (header, _), (expected, _) in zip(sheets, headers, scores, strict=True)
        # An earlier month's sheet may lack a column that was added later.
        if expected == best[0] > 0 or (expected >= SURE and widest >= set(map(key, header)) - {""})
    ]
    if len(rivals) > 1:
        raise UnreadableFileError(
            f"the sheets {listed(rivals)} all have the columns. Name one with `sheet`; "
            "to read several, give each a block of its own."
        )
    return sheets[scores.index(best)]


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=True)


def _header_of(sheet: CalamineSheet, request: Request) -> tuple[list[str], int]:
    """Its cells, and its row's number."""
    rows = zip(_text_rows(sheet), range(1, SEARCHED_ROWS + 1), strict=False)
    return max(rows, key=lambda row: likeness(row[0], request))


def _text_rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """From row 1 on. A cell that is merged over several rows gives its value to each."""
    left = sheet.start[1] if sheet.start else 0
    merged: dict[int, list[int]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        if 0 <= column - left < sheet.width:
            for index in range(top + 1, min(bottom, sheet.total_height) + 1):
                merged.setdefault(index, []).append(column - left)
    above = [""] * sheet.width
    rows: Any = sheet.iter_rows(preserve_errors=True)
    for index, cells in enumerate(rows):
        row = [cell if type(cell) is str else _cell_text(cell) for cell in cells]
        for column in merged.get(index, ()):
            row[column] = above[column]
        yield (above := row)


def _cell_text(value: Any) -> str:
    """A typed cell as text that has only one reading."""
    if isinstance(value, float):
        if abs(value) >= 2**53:
            return f"{value:.16e}"  # The form in which an id is known to have lost digits.
        text = str(int(value)) if value.is_integer() else repr(value)
        return text + "e0" if text[-4:-3] == "." else text  # 1.234 is not 1234.
    if isinstance(value, CellError):
        return value.value
    return value.isoformat() if isinstance(value, date) else str(value).lower()


def _check_size(archive: zipfile.ZipFile) -> None:
    """A sheet is held in memory as one rectangle, out to its furthest cell."""
    if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
        limit = f"{LARGEST_UNPACKED // 10**9} GB when unpacked"
        raise UnreadableFileError(f"the workbook is past the limit of {limit}. Save it as CSV.")
    for name in archive.namelist():
        if name.startswith(_SHEETS) and _cells_spanned(archive.open(name)) > MOST_CELLS:
            raise UnreadableFileError(
                f"a sheet spans more than the limit of {MOST_CELLS:,} cells. Delete stray cells "
                "far from the table, or save it as CSV."
            )


def _with_formulas_as_text(archive: zipfile.ZipFile) -> IO[bytes] | None:
    """A formula that no spreadsheet has calculated would read as empty. None if there is none."""
    names = archive.namelist()
    if not any(
        _NEVER_CALCULATED.search(archive.read(name)) for name in names if name.startswith(_SHEETS)
    ):
        return None
    copy = io.BytesIO()
    as_text = rb'<c \1 t="str"><v>=\2 (a formula that was never calculated)</v></c>'
    with zipfile.ZipFile(copy, "w") as mended:
        for name in names:
            content = archive.read(name)
            is_sheet = name.startswith(_SHEETS)
            mended.writestr(name, _NEVER_CALCULATED.sub(as_text, content) if is_sheet else content)
    return copy


def _cells_spanned(sheet: IO[bytes]) -> int:
    width, height = 26, 1
    while block := sheet.read(BLOCK):
        # A cell that is only formatted closes at once, with "/>".
        for letters in set(re.findall(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>', block)):
            number = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            width = max(width, number)
        last_cell = block.rfind(b"<c r=", 0, max(0, block.rfind(b"</c>")))
        if row := re.compile(rb'<c r="[A-Z]+(\d+)').match(block, max(0, last_cell)):
            height = max(height, int(row[1]))
    return width * height
