"""The edits that retire one note."""

import json
import os
import re
from datetime import date
from typing import NamedTuple

from retain.agents.claude.loader import Cap
from retain.errors import RetainError
from retain.memory.edit import entry_format, lift, mend, rebuild, relink
from retain.memory.edit.entry_format import Style
from retain.memory.edit.line_editor import LineEditor, bare_line
from retain.memory.index import pointers
from retain.memory.index.parsed import CATALOG, Index
from retain.memory.notes.resolve import fold
from retain.memory.notes.store import RETIRED, RETIRED_INDEX, Edits, Store, decode, encode
from retain.text.markdown import front_matter

RETIRED_TITLE = b"# Retired notes\n\n"
_SEPARATOR = r"\s*[,;·•、]\s*"


class Retirement(NamedTuple):
    note: str
    day: date
    reason: str
    successor: str | None = None
    merge: bool = False  # into the successor, which is then a note
    lift_into: str | None = None
    lifted: tuple[str, ...] = ()


def edits(store: Store, job: Retirement) -> Edits:
    listing, name, place = Index(store), job.note, RETIRED + job.note
    if fold(place) in map(fold, [*store.files, RETIRED_INDEX]):
        raise RetainError(f"{store.path / place} is taken. Nothing was changed. Rename one of the two notes first.")
    if os.path.islink(store.path / name):
        raise RetainError(
            f"{store.path / name} is a link, and a copy would be cut off from its target. Remove it by hand."
        )
    moved = {name: job.successor if job.merge and job.successor else place}
    index, lines = _without(listing, name)
    texts = {other: note.text for other, note in {**store.notes, **store.retired}.items() if other != name}
    texts |= {store.index_name: decode(index)} if store.index else {}
    result: Edits = {other: encode(relink.relinked(text, listing.names, moved, other)) for other, text in texts.items()}

    def append(target: str, heading: str, text: str) -> bytes:
        added = relink.relinked(text, listing.names, moved, name, target).strip("\r\n").split("\n")
        return lift.appended(result[target] or b"", heading, added)

    note = store.notes[name]
    if job.merge and job.successor:
        merged = decode(
            append(job.successor, f"Merged from {entry_format.title(note)}", f"{note.description}\n\n{note.body}")
        )
        earlier = store.notes[job.successor].fields.get("merged_from", "")
        result[job.successor] = encode(with_fields(merged, {"merged_from": f"{earlier}, {name}" if earlier else name}))
    if job.lift_into and job.lifted:
        listed = (text if pointers.BULLET.match(text)[0] else f"- {text}" for text in job.lifted)  # type: ignore[index]
        result[job.lift_into] = append(job.lift_into, f"Still live from {entry_format.title(note)}", "\n".join(listed))
    header = {"retired": job.day.isoformat(), "retired_reason": job.reason, "successor": job.successor or "none"}
    result[place] = encode(with_fields(relink.relinked(note.text, listing.names, {name: place}, name, place), header))
    result[name] = None
    retired = LineEditor(store.files.get(RETIRED_INDEX, RETIRED_TITLE))
    for line in lines or [Style().line(note, listing.names)]:
        retired.add(retired.last, relink.relinked(line, listing.names, {name: place}, "", RETIRED_INDEX))
    result[RETIRED_INDEX] = retired.data()
    # The notes that only this one led to get lines of their own.
    left = Index(store.edited(result))
    if cut_off := sorted(set(left.unreferenced) - set(listing.unreferenced)):
        result[store.index_name] = mend.add(left, cut_off, Cap())
    if CATALOG in store.files:
        result[CATALOG] = rebuild.catalog(store.edited(result))
    return {other: data for other, data in result.items() if data != store.files.get(other)}


def _without(listing: Index, name: str) -> tuple[bytes, list[str]]:
    """The index less a note's entry, and what was taken out."""
    draft, taken = LineEditor(listing.store.index), []
    for number, found in listing.by_line.items():
        line = bare_line(listing.lines[number - 1])
        listed = [pointer for pointer in found if pointer.listed and pointer.style != pointers.WILDCARD]
        mine = next((pointer for pointer in listed if pointer.notes == (name,)), None)
        if mine and all(pointer.notes == (name,) for pointer in listed):
            for own_line in (number, *listing.under(number)):
                draft.drop(own_line)
                taken.append(bare_line(listing.lines[own_line - 1]))
        elif mine:
            own = re.escape(listing.lines[number - 1][mine.start : mine.end]) + r"(?![\w-])(?: ?\([^()]*\))?"
            match = re.search(rf"(?<![\w-])({own}){_SEPARATOR}", line) or re.search(rf"{_SEPARATOR}({own})", line)
            if match:
                draft.replace(number, line, line[: match.start()] + line[match.end() :])
                taken.append(f"- {match[1]}")
            elif mine is listed[0]:  # the others are in its hook, and keep their pointers
                draft.replace(
                    number, line, "- " + " · ".join(listing.lines[number - 1][p.start : p.end] for p in listed[1:])
                )
                taken.append(line)
    return draft.data(), taken


def with_fields(text: str, values: dict[str, str]) -> str:
    """Set keys in the front matter, and leave its other lines as they are."""
    end = "\r\n" if "\r\n" in text else "\n"
    quoted = {
        key: value if re.fullmatch(r"\w[\w ,./-]*", value) else json.dumps(value, ensure_ascii=False)
        for key, value in values.items()
    }
    lines = "".join(f"{key}: {value}{end}" for key, value in quoted.items())
    span = front_matter.span(text)
    if not span:
        return (
            ("\ufeff" if text.startswith("\ufeff") else "") + f"---{end}{lines}---{end}" + text.removeprefix("\ufeff")
        )
    others = re.sub(rf"(?m)^(?:{'|'.join(values)}):.*\n(?:[ \t-].*\n)*", "", text[span[0] : span[1]])
    return text[: span[0]] + others + lines + text[span[1] :]
