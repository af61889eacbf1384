"""Writes the kept scores into the README and the docs: `python -m results.tables`.

A page asks for a figure or a table with `<!--=NAME-->…<!--=-->`, where NAME is a function that is
decorated with `figure`.
"""

import re
from pathlib import Path

from results import costs, leaderboard, other_tasks, shrestha, teney  # noqa: F401 (their figures)
from results.writing import FIGURES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]

_MARKED = re.compile(r"(?P<opening><!--=(?P<name>\w+)-->).*?(?=<!--=-->)", re.DOTALL)


def written_up(page: str) -> str:
    """Return a page with every figure that it asks for filled in."""

    def filled_in(marked: re.Match[str]) -> str:
        make = FIGURES[marked["name"]]
        return f"{marked['opening']}{make()}"

    return _MARKED.sub(filled_in, page)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(written_up(page.read_text()))
