"""What the hooks tell the user and the agent."""

from itertools import groupby

from retain.agents.claude.loader import Cap
from retain.memory.check.rules import RULES, Finding
from retain.memory.check.run import Report
from retain.memory.index.gauge import CLIENT_NUDGE
from retain.system import units

_LONGEST = 9_800  # the client drops a message of over 10,000 characters
_BY_NAME = ("pointer-not-loaded", "pointer-lost", "dangling-pointer", "unreferenced-note", "duplicate-pointer")
_IN_A_NOTE = ("dead-link", "file-unreadable")
_OF_ONE_FILE = ("dangling-pointer", "unreferenced-note", "duplicate-pointer")
_KEEP = "Do not drop or merge pointers to make room: `retain memory index --rebuild` or `--tiered` keeps every note."


def _lines(found: list[Finding]) -> list[str]:
    lines = []
    for name, group in groupby(found, lambda finding: finding.rule):
        listed = list(group)
        detail = (
            f"{units.some([f.subject for f in listed], 8)}."
            if name in _BY_NAME
            else " ".join(" ".join(f.message for f in listed[:5]).split())
        )
        lines.append(f"{RULES[name].what}: {detail} {RULES[name].step}".strip())
    return lines


def problems(report: Report) -> list[str]:
    return _lines([finding for finding in report.distinct if finding.rule != "index-near-cap"])


def cut_lines(report: Report) -> str:
    """What the loader cut, so that this session still has it. Where that is too long, the names come first."""
    loaded, path = report.gauge.loaded, report.listing.store.path
    if not any(finding.rule == "index-over-cap" for finding in report.findings):
        return ""
    whole = len(loaded.kept) - (loaded.kept[:1] != loaded.counted[:1] and bool(loaded.kept))
    cut = loaded.counted[whole:]
    text = "\n".join(line.text.rstrip() for line in cut)
    if Cap().measure(text) < _LONGEST - 3000:
        return f"{_KEEP}\nThese lines of the index in {path} were cut:\n{text}"
    names = " ".join(report.gauge.not_loaded)
    return f"{_KEEP}\nRead the index in {path} from line {cut[0].number} for the rest. It names: {names}\n{text}"


def about_mending(names: list[str]) -> list[str]:
    return (
        [f"Mended the index for {units.some(names)}. Read it again before you edit it, and add no second line."]
        if names
        else []
    )


def after_write(report: Report, name: str, mended: list[str], faults: list[str]) -> str:
    is_index = name == report.listing.store.index_name
    found = [
        finding
        for finding in report.distinct
        if finding.rule != "index-near-cap"
        and (is_index or finding.subject == name or finding.rule not in _OF_ONE_FILE)
        and (finding.subject == name or finding.rule not in _IN_A_NOTE)
    ]
    lines = [f"The memory index has {report.gauge.summary}.", *about_mending(mended), *faults[:2]]
    if not is_index and Finding("unreferenced-note", name) in found:
        found.remove(Finding("unreferenced-note", name))
        lines.append(f"{name} has no pointer in the index yet. Add one, or no session will find it.")
    lines += _lines(found) + ([_KEEP] if report.gauge.share >= CLIENT_NUDGE else [])
    return fit("retain: " + "\n".join(lines))


def fit(text: str) -> str:
    data = text.encode("utf-16-le", errors="replace")
    if len(data) <= 2 * _LONGEST:
        return text
    return data[: 2 * _LONGEST].decode("utf-16-le", errors="ignore").rpartition(" ")[0] + " [cut here]"
