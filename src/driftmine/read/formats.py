"""The formats that can be read, and what a file's name says of its format."""

from pathlib import PurePath

TEXT = ("csv", "tsv", "jsonl", "lines", "access", "fasta")
NAMES = (*TEXT, "json", "parquet", "arrow", "xlsx")
ALIASES = {
    **dict.fromkeys(("dat", "txt", "text"), "lines"),
    **dict.fromkeys(("apache", "nginx", "combined"), "access"),
    **dict.fromkeys(("fa", "fna", "faa", "fas"), "fasta"),
    **dict.fromkeys(("xls", "xlsm", "xlsb", "ods", "excel"), "xlsx"),
    **dict.fromkeys(("feather", "ipc"), "arrow"),
    "ndjson": "jsonl",
    "pq": "parquet",
    "tab": "tsv",
}


def by_name(path: PurePath) -> str | None:
    """The format that a name's ending stands for, behind any `.gz` or rotation number.

    >>> by_name(PurePath("sales.2011.CSV.1.gz")), by_name(PurePath("app.log"))
    ('csv', None)
    """
    endings = [ending[1:].lower() for ending in path.suffixes]
    while endings and (endings[-1].isdigit() or endings[-1] in ("gz", "zst", "zstd", "bz2")):
        endings.pop()
    name = ALIASES.get(endings[-1], endings[-1]) if endings else None
    return name if name in NAMES else None
