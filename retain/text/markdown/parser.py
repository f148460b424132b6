"""The one place where markdown-it is set up.

It is imported at the first parse, since that takes about 100 ms and most commands and hooks never need it.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token as Token

# What markdown-it remembers of a document. Under "references" it has the definitions of links, by label.
Environment = dict[str, Any]


def blocks(text: str, environment: Environment | None = None, *, tables: bool = False) -> "list[Token]":
    """The blocks of a text. What is inside a paragraph or a heading is left unparsed, for `spans`."""
    return _block_parser(tables).parse(text, environment)


def spans(text: str, environment: Environment | None = None) -> "list[Token]":
    """The runs of text, code, HTML and links inside one paragraph or heading."""
    (paragraph,) = _span_parser().parseInline(text, environment)
    return paragraph.children or []


@cache
def _block_parser(tables: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt().disable("inline")
    return parser.enable("table") if tables else parser


@cache
def _span_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"store_labels": True})
