import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from notes import note
from retain.base.markdown import lines as markdown_lines
from world import retain

LINKS = "[gone](gone.md) [old](old.md)"
SAMPLES = {
    "four backticks": f"````md\n```\n{LINKS}\n```\n````\n",
    "tildes": f"~~~\n```\n{LINKS}\n~~~\n",
    "a shorter run of tildes": f"~~~~\n~~~\n{LINKS}\n~~~~\n",
    "a mark with words after it": f"```\n```sh\n{LINKS}\n```\n",
    "indented": f"   ```\n   {LINKS}\n   ```\n",
    "an indented mark inside": f"```\n    ```\n{LINKS}\n```\n",
    "in a list": f"1. Write:\n   - this\n\n     ```\n     {LINKS}\n     ```\n",
    "on an item's line": f"- ```\n  {LINKS}\n  ```\n",
    "in a quotation": f"> ```\n> {LINKS}\n> ```\n",
    "ended by its quotation": f"> ```\n> {LINKS}\n",
    "crlf": f"````\r\n```\r\n{LINKS}\r\n````\r\n",
    "code span": f"Write `{LINKS}`.\n",
    "double code span": f"Write `` ` {LINKS} ``.\n",
    "triple code span": f"```{LINKS}``` is a sample.\n",
}


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
def test_a_link_in_code_is_left_alone_and_one_after_it_is_not(memory, sample):
    memory.fill(["guide", "old"])
    memory.write("guide.md", note(body=f"{sample}\nSee [old](old.md) and [lost](lost.md).\n"))
    (finding,) = memory.check()["findings"]
    assert (finding["rule"], "lost.md" in finding["message"]) == ("dead-link", True)
    retain("memory", "retire", "old", "--reason", "done", "--yes")
    expected = note(body=f"{sample}\nSee [old](retired/old.md) and [lost](lost.md).\n")
    assert memory.files()["guide.md"].decode() == expected


# No line is indented by four spaces, since the scanner differs there on purpose.
MARGINS = ["", "", "", "  ", "   ", "> ", ">", "> > ", "- ", "1. ", "> - ", "- > ", ">   ", "  - ", "  > "]
CONTENTS = ["```", "```", "````", "~~~", "~~~~", "```sh", "``` a`b", "~~~ a`b", "``", "text", "text", "# Title", "***"]
LINES = st.sampled_from([margin + content for margin in MARGINS for content in CONTENTS]) | st.sampled_from(["", ">"])
PARSER = MarkdownIt()


@settings(max_examples=20 * settings.default.max_examples)
@given(st.lists(LINES, min_size=2, max_size=10))
def test_the_scanner_finds_the_fences_that_markdown_it_finds(lines):
    text = "".join(f"{line}\n" for line in lines)
    fenced = {index + 1 for token in PARSER.parse(text) if token.type == "fence" for index in range(*token.map)}
    with_text = {number for number, line in enumerate(lines, 1) if line}
    assert {number for number, line in markdown_lines.prose_lines(text) if line} == with_text - fenced
