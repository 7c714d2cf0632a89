"""The cells of a line of delimited text."""

import csv
import re

EMPTY_CELLS = ("", " ", "  ", "-", "--", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None")
_NUMBER = re.compile(r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+\u2212]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_BLANK_SEPARATED = re.compile(r'"[^"]*"|[^\s(\[]\S*\s[(\[][^\s)\]]+[)\]]|\S+')

Row = list[str]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def cells_of(line: str, delimiter: str) -> Row:
    if delimiter == " ":  # any run of blanks; a unit in brackets stays with its name
        return [cell.strip('"') for cell in _BLANK_SEPARATED.findall(re.sub(r"^\s*([#%])\s*", r"\1", line))]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]
    except csv.Error:  # not text
        return []
