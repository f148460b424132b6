"""What an index's owner would least like to lose from what loads."""

import re
from collections.abc import Iterator
from itertools import takewhile

from retain.agents.claude.loader import Cap
from retain.memory.index.blocks import Block, Kind, Section

# In a heading or a label, in several languages.
_RULES = re.compile(
    r"\b(?:rules?|prefer\w*|polic(?:y|ies)|conventions?|feedback|always|never|critical|gotchas?|regras?|reglas?|regole|règles?"
    r"|regeln)\b|规则|規則|偏好|ルール",
    re.IGNORECASE,
)
_STATUS = re.compile(
    r"\b(?:current|active|status|now|next|to-?dos?|in progress|próximos|pendientes)\b|当前|現在", re.IGNORECASE
)
# "- **Never** deploy on Fridays" or "IMPORTANT: ask first".
_A_RULE = re.compile(
    r"[\W\d]{0,12}+(?:never|always|do not|don.t|rule|important|critical|(?:you )?must|nunca|sempre|siempre)\b",
    re.IGNORECASE,
)
# "[spec]: spec.md", without which a link elsewhere leads nowhere.
_LINK_DEFINITION = re.compile(r"\[[^\]]{1,200}\]: ")
_LONGEST_RULE, _LONGEST_PLAIN_ENTRY = 400, 250  # characters
_PARAGRAPHS_OF_A_LABEL = 5
_SHORTEST_LIST = 8  # entries, at the end of a section that has other text
# The share of the room that each kind may claim ahead of all other text.
_FOR_THE_TOP, _FOR_DEFINITIONS, _FOR_RULES, _FOR_STATUS, _FOR_ENTRIES = 0.2, 0.1, 0.3, 0.15, 0.3


def first_claims(texts: dict[Section, list[Block]], room: Cap) -> Iterator[list[Block]]:
    """Runs of blocks, the dearest first: the top, standing rules, the present work, and lists of pointers."""
    yield from _within(_FOR_THE_TOP, list(texts.values()), room)
    definitions = [block for blocks in texts.values() for block in blocks if _LINK_DEFINITION.match(block.text)]
    yield from _within(_FOR_DEFINITIONS, [definitions], room)
    yield from _within(_FOR_RULES, standing_rules(texts), room)
    yield from _within(_FOR_STATUS, _under(_STATUS, texts), room)
    yield from _within(_FOR_ENTRIES, list(map(_list_of_entries, texts.values())), room)


def standing_rules(texts: dict[Section, list[Block]]) -> list[list[Block]]:
    by_wording = [[block] for blocks in texts.values() for block in blocks if is_a_rule(block)]
    return _under(_RULES, texts) + by_wording


def is_a_rule(block: Block) -> bool:
    return len(block.text) <= _LONGEST_RULE and _A_RULE.match(block.text) is not None


def share(lines: list[str], room: Cap) -> float:
    size = room.measure("\n".join(lines).encode(errors="replace").decode())
    return max(len(lines) / max(room.lines, 1), size / max(room.size, 1))


def _under(words: re.Pattern[str], texts: dict[Section, list[Block]]) -> list[list[Block]]:
    """For each section, its blocks that stand under a heading or a label with such words."""
    runs = []
    for section, blocks in texts.items():
        # The heading of the first level is the title of the whole index, and says nothing of one part.
        parent = section.parent if section.parent and section.parent.level > 1 else section
        if words.search(section.title) or words.search(parent.title):
            runs.append(blocks)
            continue
        labelled = set(_under_a_label(words, section))
        runs.append([block for block in blocks if block in labelled])
    return runs


def _under_a_label(words: re.Pattern[str], section: Section) -> Iterator[Block]:
    """A bold label also counts for the first few paragraphs below it."""
    paragraphs_left = 0
    for block in section.blocks:
        if block.kind is not Kind.TEXT:
            is_bold = block.kind is Kind.LABEL and block.text.startswith("**")
            paragraphs_left = _PARAGRAPHS_OF_A_LABEL if is_bold and words.search(block.text) else 0
        elif paragraphs_left > 0 or any(words.search(label.text) for label in block.labels):
            paragraphs_left -= 1
            yield block


def _list_of_entries(blocks: list[Block]) -> list[Block]:
    def is_a_plain_entry(block: Block) -> bool:
        return len(block.text) <= _LONGEST_PLAIN_ENTRY and any(pointer.listed for pointer in block.pointers)

    at_the_end = list(takewhile(is_a_plain_entry, reversed(blocks)))[::-1]
    return at_the_end if len(at_the_end) >= min(_SHORTEST_LIST, len(blocks)) else []


def _within(most: float, runs: list[list[Block]], room: Cap) -> Iterator[list[Block]]:
    """A run that is begun is taken whole, if that is not far too much."""
    lines: list[str] = []
    for run in filter(None, runs):
        taken: list[Block] = []
        is_small = share([line for block in run for line in block.lines], room) <= most / 2
        for block in run:
            if share(lines, room) >= most and not (taken and is_small):
                break
            taken.append(block)
            lines += block.lines
        if not taken:
            return
        yield taken
