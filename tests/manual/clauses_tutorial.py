"""The file that docs/clauses-tutorial.md queries: the page's own `health` program."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "clauses-tutorial.md"


def prepare(stack, request):
    found = re.search(r'health = clauses.parse\("""(.*?)"""', PAGE.read_text("utf-8"), re.DOTALL)
    Path("health.pl").write_text(found[1])
