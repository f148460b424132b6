"""The edits that take an earlier change back, and keep what was written since."""

from itertools import islice
from typing import NamedTuple

from retain.errors import RetainError
from retain.memory.edit.line_editor import LineEditor, bare_line
from retain.memory.history.timeline import Step, Timeline, Version
from retain.memory.notes.store import INDEX, RETIRED_INDEX, Edits, Store, decode
from retain.system.printable import printable
from retain.text.line_diff import LineMatcher

_RECENT_VERSIONS = 50  # how far back to look for a version that has the same lines


class Reversal(NamedTuple):
    edits: Edits
    kept: list[str]  # the files that the change made and that were edited since, so they stay


def of_step(timeline: Timeline, step: Step) -> Reversal:
    before, after = (contents(timeline, version, step.touched) for version in (step.old, step.new))
    return reverse(timeline, timeline.store, before, after)


def contents(timeline: Timeline, version: Version, names: list[str]) -> Edits:
    """What a version holds under each name, or None where it has no such file."""
    files = version.files
    return {name: timeline.history.blob(files[name]) if name in files else None for name in names}


def reverse(timeline: Timeline, store: Store, before: Edits, after: Edits) -> Reversal:
    """Take from `store` the change that led from `before` to `after`. Both have the same names."""
    result = Reversal({}, [])
    for name, old in before.items():
        new, now = after[name], store.files.get(name)
        if old == new:
            continue
        if now in (new, old):
            result.edits[name] = old
        elif new is None:
            raise RetainError(f"There is a new {printable(name)} now. Nothing was changed. Rename it, and try again.")
        elif now is None:
            continue  # it was deleted since
        elif old is None and name not in (INDEX, RETIRED_INDEX):
            result.kept.append(name)
        else:
            result.edits[name] = _as_recorded(timeline, name, _reverse_lines(old or b"", new, now))
    return result


def have_same_lines(one: bytes, other: bytes) -> bool:
    """Whether two texts differ only in the order of their lines, in blank lines and in line ends."""
    return _sorted_lines(one) == _sorted_lines(other)


def _sorted_lines(data: bytes) -> list[str]:
    return sorted(filter(None, map(bare_line, decode(data).split("\n"))))


def _as_recorded(timeline: Timeline, name: str, data: bytes) -> bytes:
    """Changes that are undone out of order leave the lines out of order. A recent version may have them right."""
    ids = dict.fromkeys(version.id_of(name) for version in islice(timeline.recorded(), _RECENT_VERSIONS))
    earlier = map(timeline.history.blob, ids)
    return next((old for old in earlier if have_same_lines(old, data)), data)


def _reverse_lines(before: bytes, after: bytes, now: bytes) -> bytes:
    """`now` without the lines that the change added, and with those that it removed."""
    old, new = decode(before).split("\n"), decode(after).split("\n")
    editor = LineEditor(now)
    numbers_now = _line_numbers(new, editor.lines)
    for kind, old_start, old_end, new_start, new_end in LineMatcher(old, new).get_opcodes():
        if kind == "equal":
            continue
        for position in range(old_start, old_end):
            if old[position].strip() and not editor.has(old[position]):
                editor.bring_back(old, position + 1)
        for position in range(new_start, new_end):
            # In an index that the change began, its title and blank lines now serve the later entries too.
            is_frame = not before and (not new[position].strip() or new[position].startswith("#"))
            if position in numbers_now and not is_frame:
                editor.drop(numbers_now[position])
    return editor.data()


def _line_numbers(earlier: list[str], now: list[str]) -> dict[int, int]:
    """For each position in `earlier` whose line is still there, the number that this line has now."""
    matcher = LineMatcher(list(map(bare_line, earlier)), list(map(bare_line, now)))
    return {
        block.a + offset: block.b + offset + 1
        for block in matcher.get_matching_blocks()
        for offset in range(block.size)
    }
