"""HTML comments that are blocks of their own, and not inside a paragraph, a list or code."""

from retain.base.markdown import parser

OPEN = "<!--"
CLOSE = "-->"


def blocks(lines: list[str]) -> list[range]:
    """The positions of the lines of each such comment. The lines have no line ends."""
    # Nothing after the last closing mark can change the answer, and an index often has just one, at its top.
    last = max((position for position, line in enumerate(lines) if CLOSE in line), default=-1)
    lines = lines[: last + 1]
    if all(map(_is_simple, lines)):
        return [range(position, position + 1) for position, line in enumerate(lines) if line.startswith(OPEN)]
    return [block.lines for block in parser.blocks("\n".join(lines), _is_comment)]


def _is_comment(block: parser.Block) -> bool:
    is_top_level_html = block.tag == parser.HTML and not block.is_nested
    return is_top_level_html and block.content.lstrip().startswith(OPEN) and CLOSE in block.content


def _is_simple(line: str) -> bool:
    """Whether the line opens no code or HTML that could hold a later line. Such lines need no parser."""
    if line.startswith(OPEN):
        return CLOSE in line
    return not line.lstrip().startswith(("<", "```", "~~~"))
