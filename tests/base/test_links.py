from urllib.parse import unquote

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from retain.base.markdown import links, plain_text

PARSER = MarkdownIt()
PIECES = [
    *("word", "長", "*", "_", "! ", "`", "``", "```", "[ ", " ] ", "(see) ", "\\[", "\\`", "\\\\", "a[0] "),
    *("[a](a.md)", "[b [old]](b.md#end)", "[c](c(1).md)", '[d](d.md "Title")', "[e](<my e.md>)", "![f](f.png)"),
    *("[g\\]](g.md)", "[h]( h.md )", "[](i.md)", "[![j](j.png)](j.md)"),
]


def spans_of(line):
    (paragraph,) = PARSER.parseInline(line)
    return paragraph.children


def targets_of(line):
    spans = [span for span in spans_of(line) if span.type in ("link_open", "image")]
    return [unquote(span.attrs.get("href") or span.attrs["src"]) for span in spans]


@settings(max_examples=20 * settings.default.max_examples)
@given(st.lists(st.sampled_from(PIECES), min_size=2, max_size=8).map("".join))
def test_the_scanner_finds_the_links_and_code_that_markdown_it_finds(line):
    found = [link for link in links.with_paths(line) if link.kind == links.INLINE]
    assert sorted(link.target for link in found) == sorted(targets_of(line))
    assert all(line.startswith(link.target, link.target_start) for link in found)
    code = [span.target.strip() for span in links.spans(line) if span.kind == links.CODE]
    assert code == [span.content.strip() for span in spans_of(line) if span.type == "code_inline"]


TEXTS = st.lists(st.sampled_from([*"a長 ()[]<>%#:\\|`*_&'\"!", "&amp;", "%20"]), min_size=1).map("".join)


@given(TEXTS, TEXTS)
def test_any_text_stays_text_in_a_link(title, path):
    line = f"[{plain_text.escape_label(title, len(title))}]({plain_text.escape_target(path)})"
    assert targets_of(line) == [path]
    assert "".join(span.content for span in spans_of(line)) == " ".join(title.split())
    assert [unquote(link.target) for link in links.with_paths(line)] == [path]
