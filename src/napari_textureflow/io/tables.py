"""Tables as text: written to be safe in a spreadsheet, and read as spreadsheets save them."""

import codecs
import csv
import io
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd

from ..core.arrays import Array
from ..core.atomic import atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 100
_COMMA_ADVICE = (
    "Its comma may mark decimals or thousands. "
    "Save the table with one decimal mark throughout, and no thousands separator."
)
#: Names stay as they are written, even "007" or "None".
_NAMES = ("file", "folder", "scene", "flow", "condition", "animal")
_TRUTHS = {"true": "1", "false": "0"}


def save_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write a table, or its parts in turn, as CSV. A failure leaves the old file."""
    parts = [table] if isinstance(table, pd.DataFrame) else table
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        for number, part in enumerate(parts):
            text = table_text(part, header=number == 0)
            # Excel needs this mark to read "µm"; a plain table is better off without it.
            if number == 0 and not text.isascii():
                file.write(codecs.BOM_UTF8)
            file.write(text.encode(errors="replace"))


def load_table(path: str | Path) -> pd.DataFrame:
    """Read a table of results, even one that a spreadsheet has saved again.

    Parameters
    ----------
    path : str or Path
        A CSV file with a ``file`` column, and ``condition``, ``folder`` or ``frame``. It may have
        another separator, decimal commas, a title or empty rows.

    Returns
    -------
    DataFrame
        With its columns named in lower case, such as ``order_parameter``.

    Examples
    --------
    >>> import pathlib, tempfile, napari_textureflow as tf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "table.csv")
    ...     _ = path.write_text("File;Condition;Order parameter\\n007;None;0,5\\n")
    ...     tf.load_table(path)
      file condition  order_parameter
    0  007      None              0.5
    """
    layouts = [("file", other) for other in ("condition", "folder", "frame")]
    table = read_table(Path(path), layouts, _NAMES)
    cells = table.cells
    numeric = [name for name in cells if name not in _NAMES and _holds_numbers(cells[name])]
    numbers = table.numbers(numeric)
    parsed = {name: numbers[name] for name in cells[numeric].select_dtypes(exclude="number")}
    return cells.assign(**parsed).reset_index(drop=True)


def _holds_numbers(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return not pd.api.types.is_bool_dtype(column)
    text = _tidy_numbers(column.dropna().map(str))
    is_number = text.str.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?|-?inf|")
    return bool(is_number.all()) and not column.map(type).eq(bool).any()


def table_text(table: pd.DataFrame, separator: str = ",", *, header: bool = True) -> str:
    """A table as text that a spreadsheet takes no formula from. Use tabs for the clipboard."""
    names = [_quoted(name, separator) for name in table.columns]
    parts: list[Sequence[str]] = []
    columns = (column for _, column in table.items())
    for dtype, alike in groupby(columns, _number_type):
        if dtype is None:
            parts += [_text_cells(column, separator) for column in alike]
        else:
            parts.append(_number_rows(np.stack(list(alike), axis=1), separator))
    rows = [names] * header + list(zip(*parts, strict=True))
    return "\r\n".join([*map(separator.join, rows), ""])


def _number_type(column: pd.Series) -> str | None:
    """The name of a column's type, if JSON writes its values as CSV does."""
    name = str(column.dtype)
    return name if name in ("int64", "float32", "float64") and not np.isinf(column).any() else None


def _number_rows(numbers: Array, separator: str) -> list[str]:
    """Each number in the fewest digits that give it back. pandas takes ten times as long."""
    array = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    rows = array[2:-2].replace("null", "").replace(",", separator)
    return rows.split(f"]{separator}[")[: len(numbers)]


def _text_cells(column: pd.Series, separator: str) -> list[str]:
    quoted = lru_cache(typed=True)(partial(_quoted, separator=separator))
    return list(map(quoted, column.astype(object).where(column.notna(), "").tolist()))


def _quoted(cell: Any, separator: str) -> str:
    text = str(_as_text(cell))
    return '"' + text.replace('"', '""') + '"' if {separator, *'"\r\n'} & {*text} else text


def _as_text(cell: Any) -> Any:
    formula = isinstance(cell, str) and (
        cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS)
    )
    return f"'{cell}" if formula else cell


def _from_text(cell: str) -> str | None:
    """What `_as_text` was given, without spaces around it."""
    cell = cell.strip()
    return (cell[1:] if _as_text(cell[1:]) == cell else cell) or None


@dataclass(frozen=True)
class TextTable:
    """A table that was read, with its columns named in lower case and its rows by their line."""

    path: Path
    cells: pd.DataFrame

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def first_text(self, name: str) -> str | None:
        """The first thing that is written in a column."""
        written = self.cells[name].dropna() if name in self else ()
        return next((text for cell in written if (text := str(cell).strip())), None)

    def numbers(self, names: Iterable[str]) -> dict[str, Array]:
        """Those of these columns that the table has. Empty cells are NaN."""
        cells = self.cells[[name for name in dict.fromkeys(names) if name in self]]
        parsed = cells.select_dtypes(["number", "bool"])
        columns = {name: cells[name].to_numpy(float) for name in parsed}
        texts = {name: _tidy_numbers(cells[name]) for name in cells if name not in columns}
        decimal_comma = _has_decimal_comma(columns.values(), texts.values())
        for name, text in texts.items():
            plain = text.str.replace(",", ".") if decimal_comma else text
            values = pd.to_numeric(plain, errors="coerce")
            wrong = values.isna() & ~text.isin(["", "na", "nan"])
            if wrong.any():
                line = wrong.idxmax()
                advice = _COMMA_ADVICE if "," in text[line] else "Write it as a plain number."
                raise ValueError(
                    f"{self.path}, line {line}: {name} is {cells[name][line]!r}. {advice}"
                )
            columns[name] = values.to_numpy(float, na_value=np.nan)
        return columns


def _tidy_numbers(column: pd.Series) -> pd.Series:
    text = column.astype("string").fillna("").str.strip().str.lower()
    return text.str.replace("\N{MINUS SIGN}", "-").replace(_TRUTHS)


def _has_decimal_comma(numbers: Iterable[Array], texts: Collection[pd.Series]) -> bool:
    """Whether the table has no decimal point, and a comma that cannot be marking thousands."""
    if any((abs(np.modf(values)[0]) > 0).any() for values in numbers):
        return False
    return not any(text.str.contains(".", regex=False).any() for text in texts) and any(
        (text.str.contains(",") & ~text.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")).any()
        for text in texts
    )


def read_table(
    path: Path, layouts: Sequence[Collection[str]], texts: Collection[str] = ()
) -> TextTable:
    """Read the table whose header has all the columns of one of the `layouts`.

    The columns that are named in `texts` are never taken for numbers.
    """
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if b"\0" in content:
        raise ValueError(f"{path} is in UTF-16, or is not text. Save it as CSV, in UTF-8.")
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    skipped, separator, names = _find_header(content, layouts, path)
    content = b"".join(content.split(b"\n", skipped + 1)[skipped + 1 :])
    last_line = content[content.rfind(b"\n") + 1 :].decode(errors="replace")
    if last_line.strip() and last_line.count(separator) < len(names) - 1:
        raise ValueError(f"{path} is cut short in its last line. Copy or save it again.")
    read = partial(
        pd.read_csv,
        sep=separator,
        names=range(len(names) + 1),  # one more, to see rows that are too long
        skipinitialspace=True,
        skip_blank_lines=False,
        index_col=False,
        low_memory=False,
        encoding_errors="replace",
    )
    try:
        cells = read(io.BytesIO(content))
    except pd.errors.ParserError as error:
        raise ValueError(f"{path} is not a regular table. {error}".strip()) from error
    if places := [place for place, name in enumerate(names) if name in texts]:
        written = read(io.BytesIO(content), dtype=str, na_filter=False)
        cells[places] = written[places].map(_from_text)
    cells.index += skipped + 2
    if (line := cells.pop(len(names)).first_valid_index()) is not None:
        raise ValueError(f"{path} is not a regular table: line {line} has too many cells.")
    cells.columns = [name or f"unnamed {number}" for number, name in enumerate(names)]
    return TextTable(path, cells.dropna(how="all"))


def _find_header(
    content: bytes, layouts: Sequence[Collection[str]], path: Path
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(io.BytesIO(content), _MOST_TITLE_LINES)):
        text = line[:10_000].decode(errors="replace")
        for separator in _SEPARATORS:
            cells = csv.reader([text], delimiter=separator, skipinitialspace=True)
            names = ["_".join(name.lower().split()) for name in next(cells, [])]
            if any(set(layout) <= set(names) for layout in layouts):
                if twice := {name for name in names if name and names.count(name) > 1}:
                    raise ValueError(f"{path} has two columns named {min(twice)}. Remove one.")
                return number, separator, names
    wanted = " or ".join(f"({', '.join(layout)})" for layout in layouts)
    raise ValueError(f"{path} has no header with the columns {wanted}. Save it as CSV, in UTF-8.")
