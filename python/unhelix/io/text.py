"""Tables of numbers as text, as programs write them and as people save them.

pyarrow parses every block of lines. One that is not plain numbers is tidied and parsed as text.
"""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv

from unhelix.errors import InputError
from unhelix.io.columns import MAY_BE_EMPTY, Batch, Schema, Table, is_id, match_columns
from unhelix.io.location import Location, Url

BLOCK_BYTES = 1 << 20
#: The header must lie within the first so many bytes and lines.
HEAD_BYTES, HEAD_LINES = 1 << 15, 100
SEPARATORS = (",", ";", "\t", "|", " ")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
#: What a spreadsheet puts in place of a value, in any language: #N/A, #DIV/0!, #WERT!, ####.
_CELL_ERROR = re.compile(r"#[^\s\d#a-z][^\sa-z]*|##+")


class TextTable(Table):
    def __init__(self, path: Location, schema: Schema) -> None:
        head = next(_chunks(path, 0, HEAD_BYTES), b"")
        if b"\0" in head:
            raise InputError(
                f"{path} is not ROOT, Parquet or UTF-8 text: unpack an archive, "
                "and save a spreadsheet or UTF-16 text as UTF-8 CSV"
            )
        if not head.strip():
            raise InputError(f"{path} is empty: it lacks even a header")
        lines = head.splitlines(keepends=True)[:HEAD_LINES]
        number, self._separator, names = _find_header(lines, schema)
        self._head_lines = number + 1
        self._head_bytes = sum(map(len, lines[: number + 1]))
        self._width = max((place + 1 for place, name in enumerate(names) if name), default=0)
        self._bare_header = re.sub(f'["{self._separator}\\s]', "", "".join(names))
        super().__init__(path, names, schema)

    def batches(self, keys: Sequence[str], start: int = 0) -> Iterator[tuple[int, Batch]]:
        row = 0
        gaps: list[Callable[[], InputError]] = []
        for done, block in enumerate(self._blocks()):
            batch = None
            # A comment may look like a row in the columns that are read.
            if not (b"#" in block and re.search(rb"(?m)^ *#", block)):
                with suppress(pa.ArrowInvalid):
                    batch = self._parse(block, {k: "u8" if is_id(k) else "f8" for k in keys})
            if batch is None:
                batch = self._parse_untidy(block, keys, done, gaps)
            elif gaps and len(batch[keys[0]]):
                raise gaps[0]()
            yield row, batch
            row += len(batch[keys[0]])

    def _blocks(self) -> Iterator[bytes]:
        """The text below the header, in blocks of whole lines."""
        held = b""
        for chunk in _chunks(self.path, self._head_bytes, BLOCK_BYTES):
            end = len(chunk)
            if end == BLOCK_BYTES:
                end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
            if not end:
                raise InputError(f"{self.path} is not a table: a line is over {BLOCK_BYTES} bytes")
            yield held + memoryview(chunk)[:end]
            held = chunk[end:]
        if held:
            yield held

    def _parse(self, block: bytes, types: Mapping[str, object]) -> Batch:
        places = {key: str(self.names.index(self.columns[key])) for key in types}
        kinds = {places[key]: kind for key, kind in types.items()}
        numbered = [str(place) for place in range(len(self.names))]
        table = pa.csv.read_csv(
            pa.BufferReader(block),
            pa.csv.ReadOptions(column_names=numbered, use_threads=False, block_size=len(block) + 1),
            pa.csv.ParseOptions(delimiter=self._separator),
            pa.csv.ConvertOptions(
                column_types=kinds, include_columns=list(kinds), null_values=[""]
            ),
        )
        if any(table[place].null_count for key, place in places.items() if key not in MAY_BE_EMPTY):
            raise pa.ArrowInvalid("an empty cell")
        return {key: table[place].to_numpy() for key, place in places.items()}

    def _parse_untidy(
        self,
        block: bytes,
        keys: Sequence[str],
        blocks_before: int,
        gaps: list[Callable[[], InputError]],
    ) -> Batch:
        """`gaps` keeps the fault of an empty row, which counts only if data follows it."""

        def fault(index: int, cause: str) -> InputError:
            earlier = zip(range(blocks_before), self._blocks(), strict=False)
            line = self._head_lines + sum(len(text.splitlines()) for _, text in earlier) + index
            return InputError(f"{self.path}, line {line + 1}: {cause}")

        lines = {}
        for index, line in enumerate(block.splitlines()):
            try:
                tidy = self._tidy(line)
            except InputError as error:
                raise fault(index, str(error)) from None
            if tidy and gaps:
                raise gaps[0]()
            if tidy:
                lines[index] = tidy
            elif self.rows_are_ids and not gaps and self._is_empty_row(line):
                cause = "a row without values, in a table whose rows are its ids: delete or fill it"
                gaps.append(partial(fault, index, cause))
        batch = self._parse(
            "\n".join([*lines.values(), ""]).encode() or b"\n", dict.fromkeys(keys, "str")
        )
        comma = not any("." in cell for key in keys if not is_id(key) for cell in batch[key])
        for key, cells in batch.items():
            batch[key] = values = np.empty(len(cells), np.uint64 if is_id(key) else np.float64)
            for row, (index, cell) in enumerate(zip(lines, cells, strict=True)):
                cell = cell.strip().replace("\N{MINUS SIGN}", "-")
                if not cell and key in MAY_BE_EMPTY:
                    cell = "nan"
                try:
                    values[row] = _id(cell) if is_id(key) else _real(cell, comma)
                except InputError as error:
                    raise fault(index, f"{self.columns[key]} is {cell[:40]!r}, {error}") from None
        return batch

    def _is_empty_row(self, line: bytes) -> bool:
        mark = self._separator.encode()
        return mark != b" " and mark in line and not line.strip(mark + b'" \r\n')

    def _is_comment(self, text: str) -> bool:
        cells = [cell.strip('" ') for cell in text.split(self._separator)]
        errors = [bool(_CELL_ERROR.fullmatch(cell)) for cell in cells]
        numbers = any(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell, re.I) for cell in cells)
        is_row = errors[0] and len(cells) >= self._width and (numbers or all(errors))
        return not is_row

    def _tidy(self, line: bytes) -> str:
        """`line` with one value for each column name, or nothing if it holds no data."""
        mark, text = self._separator, _trimmed(line, self._separator)
        bare = re.sub(f'["{mark}\\s]', "", text)
        if not bare or bare == self._bare_header or (bare[0] == "#" and self._is_comment(text)):
            return ""
        masked = re.sub(f'(^|[{mark}])(?:"[^"]*")+', r"\1_", text) if '"' in text else text
        if mark + '"' in mark + masked:
            raise InputError("a quote is not closed")
        # A header may end in separators that the rows lack, and the other way round.
        count, filled = masked.count(mark) + 1, masked.rstrip(mark).count(mark) + 1
        if count < self._width or filled > len(self.names):
            cause = f"{count} values under {self._width} column names"
            raise InputError(cause + ": is the file truncated?" * (count < self._width))
        return text.rstrip(mark) + mark * (len(self.names) - filled)


def _chunks(path: Location, skip: int, size: int) -> Iterator[bytes]:
    source = path.open() if isinstance(path, Url) else path
    try:
        with pa.input_stream(source, compression=_CODECS.get(path.suffix.lower())) as stream:
            stream.read(skip)
            while chunk := stream.read(size):
                yield chunk
    except OSError as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from None


def _trimmed(line: bytes, separator: str) -> str:
    """`line` without the blanks that come before its values."""
    text = line.decode("utf-8-sig", errors="replace").strip("\r\n ")
    if separator == " ":
        return " ".join(text.split())
    return re.sub(f"[{separator}] +", separator, text)


def _names(line: bytes, separator: str) -> list[str]:
    names = next(csv.reader([_trimmed(line, separator)], delimiter=separator)) or [""]
    return [name.strip() for name in names]


def _find_header(lines: Sequence[bytes], schema: Schema) -> tuple[int, str, list[str]]:
    """Line number, separator and names of the line that names most columns of `schema`."""
    best = (0, ",", _names(lines[0], ","))
    most = 0
    for number, line in enumerate(lines):
        cells = _names(line, best[1])
        if most and len(cells) == len(best[2]) and all(cells) and cells[0][-1].isdigit():
            break  # the first row of numbers
        for separator in [s for s in SEPARATORS if s.encode() in line] or [","]:
            names = _names(line.removeprefix(b"#"), separator)
            count = len(match_columns(names, schema))
            if count > most or (count and count == most and number > best[0]):
                best, most = (number, separator, names), count
    return best


def _real(cell: str, decimal_comma: bool) -> float:
    if "," in cell and not decimal_comma:
        raise InputError("but other numbers hold a point: save them without thousands separators")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise InputError("not a number") from None


def _id(cell: str) -> int:
    try:
        number = Decimal(cell.removesuffix(",0"))
    except InvalidOperation:
        raise InputError("not a whole number") from None
    if not number.is_finite() or number != number.to_integral_value():
        raise InputError("not a whole number")
    if not -(2**63) <= number < 2**64:
        raise InputError("too large for a 64-bit id")
    # Spreadsheets shorten numbers from 12 digits on, and a float is exact up to 2^53.
    shortened = abs(number) >= 10**11 and int(number.as_tuple().exponent) > 0
    if shortened or (abs(number) >= 2**53 and not cell.lstrip("+-").isdigit()):
        raise InputError("an id that has lost digits: save ids as integers")
    return int(number) % 2**64
