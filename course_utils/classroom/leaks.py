"""Looks for solutions and hidden tests in what students are given."""

import html
import json
import re
from collections.abc import Iterable, Iterator

from course_utils.notebook_file import Cell, UnreadableError, parse_notebook

_SECRET = re.compile(r"^.*BEGIN (SOLUTION|HIDDEN TESTS).*\n((?s:.*?))^.*END \1.*$", re.MULTILINE)
_SHORTEST_LINE = 16
_SHORTEST_BLOCK = 20


def _flat(text: str) -> str:
    return "".join(text.split()).replace("'", '"')


class Secrets:
    def __init__(self, cells: Iterable[Cell]) -> None:
        sources = [cell["source"] for cell in cells]
        public = _flat("".join(_SECRET.sub("", source) for source in sources))
        regions = [found for source in sources for found in _SECRET.findall(source)]
        # A line that the lesson itself shows is no secret, but a whole solution always is.
        self.blocks = {flat: text.strip() for _, text in regions if len(flat := _flat(text)) >= _SHORTEST_BLOCK}
        self.test_lines = {
            flat: line.strip()
            for kind, text in regions
            for line in text.splitlines()
            if kind != "SOLUTION" and len(flat := _flat(line)) >= _SHORTEST_LINE and flat not in public
            if not re.fullmatch(r'[(f]*"[^"]*"[,)]*', flat)  # a message is meant to be read
        }

    def quoted_in(self, text: str) -> str | None:
        """The first line of a hidden test that the text holds."""
        flat = _flat(text)
        return next((line for key, line in self.test_lines.items() if key in flat), None)

    def leaks_in(self, files: dict[str, bytes], *, whole_blocks_only: bool = False) -> Iterator[str]:
        for name, content in files.items():
            text = _readable(name, content)
            flat = _flat(text)
            found = next((block for key, block in self.blocks.items() if key in flat), None)
            if found := found or (None if whole_blocks_only else self.quoted_in(text)):
                yield f"{name} gives away a solution or hidden test: {found.splitlines()[0]}"


def _readable(name: str, content: bytes) -> str:
    try:
        cells = parse_notebook(content, name)["cells"] if name.endswith(".ipynb") else None
    except UnreadableError:
        cells = None
    if cells is None:
        return html.unescape(content.decode(errors="replace"))
    return "\n".join(cell["source"] + json.dumps(cell.get("outputs", "")) for cell in cells)
