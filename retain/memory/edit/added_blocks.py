"""The lines with which blocks of an index are added to a text, each under its own heading and labels."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from retain.base.markdown import front_matter
from retain.memory.index.blocks import Block, Kind, Section


def all_in(sections: list[Section]) -> list[Block]:
    return [block for section in sections for block in (section.heading, *section.blocks) if block]


def lines_to_add(blocks: list[Block], present: list[Block]) -> list[str]:
    """A block counts as present only under the same heading and labels, and a new one is written under its own."""
    known = list(_with_contexts(present))
    unmatched = Counter((_texts(context), block.text) for context, block in known)
    written = _texts(known[-1][0]) if known else ()
    lines: list[str] = []
    for context, block in _with_contexts(blocks):
        wanted = _texts(context)
        if unmatched[wanted, block.text]:
            unmatched[wanted, block.text] -= 1
            continue
        if wanted != written:
            # The heading is repeated only where no label would end the one above.
            is_under_its_heading = len(context) > 1 and context[0].kind is Kind.HEADING and wanted[:1] == written[:1]
            lines += [""] if lines and lines[-1].strip() else []
            lines += [line for each in context[is_under_its_heading:] for line in (*each.lines, *each.gap)]
        lines += [*block.lines, *block.gap]
        written = wanted
    return [line.removeprefix(front_matter.BOM) for line in lines]


def _with_contexts(blocks: list[Block]) -> Iterator[tuple[list[Block], Block]]:
    """Each block with its heading and labels. A heading that has nothing below it stands as a block."""
    heading: list[Block] = []
    for block, following in zip_longest(blocks, blocks[1:]):
        if block.kind is Kind.HEADING:
            heading = [block]
            if following is None or following.kind is Kind.HEADING:
                yield [], block
        elif block.kind is not Kind.LABEL and block.lines:
            yield [*heading, *block.labels], block


def _texts(blocks: list[Block]) -> tuple[str, ...]:
    return tuple(block.text.removeprefix(front_matter.BOM) for block in blocks)
