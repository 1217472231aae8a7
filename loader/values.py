"""SQL that reads a column of text as ids, numbers, times or yes and no.

Each function looks at the whole column first, and refuses a value that has no reading, or two.
"""

from colike.graph.records import MAX_ID_LENGTH
from colike.loader.table import Table, literal

MISSING = ("na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "\\n", "-", "?")
YES, NO = ("true", "yes", "y", "t", "1", "1.0"), ("false", "no", "n", "f", "0", "0.0")
NUMERIC = r"[-+−]?[$€£]? ?(\d[\d.,\x{a0}\x{202f} ]*|[.,]\d+)([eE][-+]?\d+)? ?[$€£]?"  # noqa: RUF001
SHORT_DATE = r"^(\d\d?)[./-](\d\d?)[./-]\d\d"
NAMED_DATES = ("%Y %m %d", "%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y")


def one_of(column: str, words: tuple[str, ...]) -> str:
    return f"lower({column}) IN ({', '.join(map(literal, words))})"


def text(table: Table, column: str, longest: int) -> str:
    table.refuse(
        column, f"length({column}) > {longest}", f"is longer than {longest:,} characters. Shorten it."
    )
    return column


def identifier(table: Table, column: str) -> str:
    """Text as it stands, unless a spreadsheet or data frame wrote the whole column as floats."""
    text(table, column, MAX_ID_LENGTH)
    floats = table.all(column, rf"regexp_full_match({column}, '\d+[.,]00?')")
    return rf"regexp_extract({column}, '\d+')" if floats else column


def is_numeric(table: Table, column: str) -> bool:
    """Whether the column holds numbers, and no codes such as `007`."""
    number = rf"regexp_full_match({column}, '{NUMERIC}') AND NOT regexp_matches({column}, '^0\d')"
    readable = f"({number} AND coalesce({_parse(column, '.')}, {_parse(column, ',')}) IS NOT NULL)"
    return table.all(column, f"{readable} OR {one_of(column, MISSING)}") and not table.all(
        column, one_of(column, MISSING)
    )


def number(table: Table, column: str, low: float = -1e30, high: float = 1e30) -> str:
    sql = f"try_cast({column} AS DOUBLE)"
    if table.separator == ";" or not table.all(column, f"isfinite({sql})"):
        sql = _parse(column, _decimal_mark(table, column))
        table.refuse(column, _unread(column, sql), "is not a number. Correct it, or leave it empty.")
    table.refuse(column, f"{sql} NOT BETWEEN {low} AND {high}", f"is not between {low:g} and {high:g}.")
    return sql


def _decimal_mark(table: Table, column: str) -> str:
    either = rf"regexp_matches({column}, '^\D*[1-9]\d?\d?[.,]\d\d\d\D*$')"
    comma, point = table.one(
        *(
            f"count(*) FILTER ({_parse(column, a)} IS NOT NULL AND {_parse(column, b)} IS NULL)"
            for a, b in (",.", ".,")
        )
    )
    if not comma and not point:
        # Files with semicolons come from where 1.234 is more than a thousand.
        doubt = either if table.separator == ";" else f"{either} AND contains({column}, ',')"
        fix = "Save the column without thousands separators, or with more or fewer than three decimals."
        table.refuse(column, doubt, f"could have decimals or thousands. {fix}")
    return "," if comma > point else "."


def _parse(column: str, mark: str) -> str:
    group = "," if mark == "." else "."
    bare = rf"replace(regexp_replace({column}, '[$€£\x{{a0}}\x{{202f}} ]', '', 'g'), chr(8722), '-')"
    shape = rf"[-+]?(\d*|[1-9]\d?\d?([{group}]\d\d\d)+)([{mark}]\d*)?([eE][-+]?\d+)?"
    digits = f"replace(replace({bare}, '{group}', ''), ',', '.')"
    return f"(CASE WHEN regexp_full_match({bare}, '{shape}') THEN try_cast({digits} AS DOUBLE) END)"


def flag(table: Table, column: str) -> str:
    sql = f"(CASE WHEN {one_of(column, YES)} THEN true WHEN {one_of(column, NO)} THEN false END)"
    table.refuse(column, _unread(column, sql), "is neither yes nor no. Write true or false.")
    return sql


def time(table: Table, column: str, day_first: bool | None) -> str:
    """Seconds since 1970. A time without an offset is in UTC, wherever it is loaded."""
    count = f"try_cast({column} AS DOUBLE)"
    units = " ".join(f"WHEN abs({count}) >= 1e{n + 8} THEN 1e{n}" for n in (9, 6, 3))  # ns, µs and ms
    epoch = f"{count} / CASE {units} ELSE 1 END"
    compact = rf"regexp_full_match({column}, '(19|20)\d\d[01]\d[0-3]\d(\d{{6}})?')"
    # The cast alone would read 01-02-03 as the year 1, and drop an offset.
    iso = f"{column}[5] = '-' AND length({column}) IN (10, 19)"
    forms = {
        compact: f"epoch(try_strptime({column}, ['%Y%m%d', '%Y%m%d%H%M%S']))",
        f"{count} BETWEEN 20000 AND 60000": f"round(({count} - 25569) * 86400)",  # a spreadsheet's days
        f"isfinite({count})": epoch,
        f"{iso} AND {column}[-3] <> '+'": f"epoch(try_cast({column} AS TIMESTAMP))",
    }
    sql = next(
        (sql for form, sql in forms.items() if table.all(column, f"{form} OR {one_of(column, MISSING)}")),
        None,
    )
    sql = sql or f"coalesce({epoch}, {_spelled_time(column, _day_first(table, column, day_first))})"
    sql = f"nullif({sql}, 'nan'::DOUBLE)"
    fix = "Write it like 2024-12-31 23:59, or load without times: --column time="
    unread = _unread(column, f"nullif({sql} BETWEEN -1e10 AND 1e11, false)")
    table.refuse(column, unread, f"is not a time. {fix}")
    return sql


def _day_first(table: Table, column: str, chosen: bool | None) -> bool:
    if chosen is not None:
        return chosen
    first, second = (f"try_cast(regexp_extract({column}, '{SHORT_DATE}', {n}) AS INT)" for n in (1, 2))
    days, months = table.one(f"count(*) FILTER ({first} > 12)", f"count(*) FILTER ({second} > 12)")
    if not days and not months:
        table.refuse(
            column,
            f"{first} <> {second}",
            "could start with the day or the month. Add --day-first or --month-first.",
        )
    return bool(days > months)


def _spelled_time(column: str, day_first: bool) -> str:
    order = "%d %m" if day_first else "%m %d"
    formats = [f"{order} %y", f"{order} %Y", *NAMED_DATES]
    clock = r"[T ,]+(\d\d?:\d\d.*)"
    date = f"regexp_replace(regexp_replace({column}, '{clock}', ''), '[-/., ]+', ' ', 'g')"
    hours = rf"regexp_replace(regexp_extract({column}, '{clock}', 1), '(?i)^12(.*?) ?[ap]m| ?[ap]m', '\1')"
    hours = rf"regexp_replace(regexp_replace({hours}, '^:', '0:'), '^(\d+:\d\d)([^:]|$)', '\1:00\2')"
    stamp = (
        rf"try_strptime({date}, {formats})::DATE || rtrim(' ' || regexp_replace({hours}, ' ([-+])', '\1'))"
    )
    afternoon = rf"regexp_matches({column}, '(?i)\b(0?\d|1[012]):\d\d(:\d\d)? ?pm')::INT"
    return f"epoch(try_cast({stamp} AS TIMESTAMPTZ)) + 43200 * {afternoon}"


def _unread(column: str, sql: str) -> str:
    return f"{column} IS NOT NULL AND {sql} IS NULL AND NOT {one_of(column, MISSING)}"
