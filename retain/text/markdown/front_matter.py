"""Front matter as agents write it. A YAML parser would refuse an unquoted `: `, and silently cut a value at ` #`."""

import re

_BLOCK = re.compile(r"\A\ufeff?\s*(?:#[^\n]*\n\s*)?---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*\r?(?:\n|\Z)", re.S | re.M)
_KEY = re.compile(r"""([ \t]*)["']?([\w][\w -]{0,40}?)["']?[ \t]*:(?:[ \t]+(.*)|$)""")


def span(text: str) -> tuple[int, int] | None:
    """Where the lines between the two rules are. Blank lines or a title may stand above them."""
    block = _BLOCK.match(text)
    return block.span(1) if block and any(map(_KEY.match, block[1].splitlines())) else None


def body(text: str) -> str:
    lines = span(text)
    return text[lines[1] :].partition("\n")[2] if lines else text.removeprefix("\ufeff")


def fields(text: str) -> dict[str, str]:
    """Keys in lower case with `_`. A nested key, as under `metadata:`, counts where the top level lacks it."""
    lines = span(text)
    entries: list[tuple[int, str, list[str]]] = []
    for line in text[lines[0] : lines[1]].splitlines() if lines else []:
        key = _KEY.match(line.rstrip())
        continues = entries and entries[-1][2] and len(line) - len(line.lstrip()) > entries[-1][0]
        if key and not continues:
            entries.append((len(key[1]), re.sub("[ -]", "_", key[2].lower()), [key[3]] if key[3] else []))
        elif entries and line.strip() and not line.startswith("#"):
            entries[-1][2].append(line.strip())
    found: dict[str, str] = {}
    for _, name, parts in sorted(entries, key=lambda entry: entry[0]):
        found[name] = found.get(name) or _value(parts)
    return found


def _value(parts: list[str]) -> str:
    if parts and all(part.startswith("- ") for part in parts):
        return ", ".join(_value([part[2:].strip()]) for part in parts)
    text = " ".join(parts[1:] if parts and re.fullmatch(r"[|>][+-]?\d?", parts[0]) else parts)
    if len(text) > 1 and text[0] == text[-1] == '"':
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    return text[1:-1].replace("''", "'") if len(text) > 1 and text[0] == text[-1] == "'" else text
