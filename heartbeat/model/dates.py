"""A plan is repeated for months, so a date that the model worked out must move with the clock."""

import re
from datetime import date, timedelta

NEAR_DAYS = 31
_DATED = re.compile(r"'(\d{8})(\d{6}|)'")  # a date, or a timestamp
_LITERAL = re.compile(r"'(?:[^']|'')*'")


def with_placeholders(sql: str, today: date, users_words: str) -> str:
    """Turn '20270325' into '{today-1}', unless it is the user who named that day."""
    near = {f"{today + timedelta(days=n):%Y%m%d}": n for n in range(-NEAR_DAYS, NEAR_DAYS + 1)}

    def moving(literal: re.Match[str]) -> str:
        dated = _DATED.fullmatch(literal[0])
        if (
            not dated
            or dated[1] not in near
            or _is_named(date.fromisoformat(dated[1]), users_words)
        ):
            return literal[0]
        days = near[dated[1]]
        return f"'{{today{f'{days:+}' if days else ''}}}{dated[2]}'"

    return _LITERAL.sub(moving, sql)


def _is_named(day: date, words: str) -> bool:
    d, m, month = f"0?{day.day}", f"0?{day.month}", f"{day:%b}[a-z]*"
    forms = (
        f"{day.year}[-/]?{day:%m}[-/]?{day:%d}",
        rf"{d}[./]{m}|{m}/{d}",
        rf"{d}(\.|st|nd|rd|th)? (of )?{month}|{month}\.? {d}",
    )
    return bool(re.search(rf"(?<!\d)({'|'.join(forms)})(?!\d)", words, re.IGNORECASE))
