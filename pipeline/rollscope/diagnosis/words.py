"""Figures as the evidence gives them."""


def number(value: float) -> str:
    """Three significant digits, and all those before the point."""
    if 1000 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:z.3g}"


def from_to(before: float, after: float) -> str:
    """Such as 'from 0.71 to 0.02', with more digits where three do not tell them apart."""
    if before != after and number(before) == number(after):
        return f"from {before:z.6g} to {after:z.6g}"
    return f"from {number(before)} to {number(after)}"


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    is_near_an_end = 0 < share < 0.01 or 0.99 < share < 1
    return f"{share:.1%}" if is_near_an_end else f"{share:.0%}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.2g} {unit}" if seconds < 10 * size else f"{seconds / size:,.0f} {unit}"
    return f"{number(seconds)} s"
