"""The table that the benchmarks print."""
from dataclasses import dataclass


@dataclass
class Row:
    work: str
    ours: str
    peer: str
    ratio: str
    target: str
    met: bool


def table(rows: list[Row]) -> str:
    """Lay the rows out as a Markdown table."""
    cells = [("Work", "Spur", "Against", "Ratio", "Target", "Met")]
    cells += [(r.work, r.ours, r.peer, r.ratio, r.target,
               "yes" * bool(r.target) if r.met else "NO") for r in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = [" | ".join(map(str.ljust, line, widths)) for line in cells]
    lines.insert(1, " | ".join("-" * width for width in widths))
    return "\n".join(f"| {line} |" for line in lines)
