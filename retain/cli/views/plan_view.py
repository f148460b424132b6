"""A plan, for people and as JSON."""

from collections import defaultdict
from collections.abc import Iterable

from retain.classify.sessions import Session
from retain.cli.ui.page import Page
from retain.retention import projects
from retain.retention.decisions import WHY, Reason
from retain.retention.plan import Skip
from retain.system import units
from retain.workflows.plan import Proposal
from retain.workflows.steps.destination import Destination

_MOST_PROJECTS = 12


def amount(sessions: list[Session]) -> str:
    led, files = sum(session.has_transcript for session in sessions), sum(len(session.files) for session in sessions)
    size = units.size(sum(session.size for session in sessions))
    return f"{units.count(led, 'session')}, {units.count(files, 'file')}, {size}"


def describe(where: Destination) -> str:
    facts = [
        *(["to be created"] if where.is_new else []),
        "same volume" if where.same_volume else "another volume",
        *(["a RAM disk"] if where.volume.volatile else []),
        *(["compressed"] if where.compress else []),
        f"{units.size(where.volume.free)} free",
    ]
    return f"{where.archive.root} ({', '.join(facts)})"


def render(proposal: Proposal, every_file: bool) -> Page:
    page, where, work, terms = Page(), proposal.destination, proposal.work, proposal.plan.terms
    ago = (units.now() - terms.cutoff).total_seconds() / units.DAY
    others = "; some projects or rules have their own" if terms.as_of else ""
    page.facts(
        [
            ("Folder", str(proposal.folder.root)),
            ("Cutoff", f"{units.iso(terms.cutoff)} ({round(ago, 1):g} days ago{others})"),
            ("Archive", describe(where) if where else "none chosen yet"),
        ]
    )
    if work.moves:
        page.heading(f"To move: {amount(work.moves)}")
        _breakdown(page, work.moves, every_file)
    else:
        page.heading("Nothing to move.")
        page.say(proposal.why_empty)
    if work.copies:
        page.heading(f"To copy and leave in place (pinned or kept): {amount(work.copies)}")
        _breakdown(page, work.copies, every_file)
    if kept := proposal.kept:
        page.heading("Kept")
        page.table([(reason.value, WHY[reason], *_figures(sessions)) for reason, sessions in kept.items()], "l>rrr",
                   ("Reason", "", "Sessions", "Files", "Size"))  # fmt: skip
    page.heading("Not covered by this approval, and not touched")
    stay = {"knowledge": proposal.survey.knowledge, "unknown": proposal.survey.unknown}
    page.table(
        [
            (name, units.count(len(files), "file"), units.size(sum(f.size for f in files)))
            for name, files in stay.items()
        ],
        "lrr",
    )
    if every_file and any(stay.values()):
        page.gap()
        page.table([(file.verdict, file.rule, file.path) for files in stay.values() for file in files], "lll")
    skipped(page, work.skipped)
    if work.moves:
        page.gap()
        page.say(_frees(proposal))
    page.warnings(proposal.warnings)
    return page


def skipped(page: Page, skips: list[Skip]) -> None:
    if skips:
        page.heading(f"Skipped, and left in place with its session: {len(skips):,}")
        for skip in skips[:20]:
            page.raw(f"  {skip.path}: {skip.reason}")
        if len(skips) > 20:
            page.raw(f"  and {len(skips) - 20:,} more; --json and the manifest list all")


def question(proposal: Proposal) -> str:
    where, work = proposal.destination, proposal.work
    acts = [
        *([f"create the archive {where.archive.root}"] if where and where.is_new else []),
        *([f"move {amount(work.moves)} out of {proposal.folder.root}"] if work.moves else []),
        *([f"copy {amount(work.copies)}"] if work.copies else []),
    ]
    text = ", and ".join(acts) + (f" into {where.archive.root}" if where and not where.is_new else " into it")
    return f"{text[0].upper()}{text[1:]} (cutoff {units.iso(proposal.plan.terms.cutoff)}; byproducts only)?"


def as_json(proposal: Proposal) -> dict[str, object]:
    plan, where = proposal.plan, proposal.destination

    def listed(sessions: list[Session]) -> list[dict[str, object]]:
        return [
            {"path": f.path, "size": f.size, "rule": f.rule, "session": f.session} for s in sessions for f in s.files
        ]

    return {
        "claude_dir": plan.claude_dir,
        "cutoff": plan.terms.cutoff,
        "digest": plan.digest,
        "archive": where.archive.root if where else None,
        "compress": plan.compress,
        "same_volume": where.same_volume if where else None,
        "bytes": sum(session.size for session in proposal.work.moves),
        "freed_bytes": proposal.freed,
        "files": listed(proposal.work.moves),
        "copies": listed(proposal.work.copies),
        "kept": [
            {"session": d.session.id, "path": d.session.files[-1].path, "reason": d.reason.value}
            for d in proposal.decisions
            if d.reason is not Reason.MOVE
        ],
        "knowledge": {"files": len(proposal.survey.knowledge), "bytes": sum(f.size for f in proposal.survey.knowledge)},
        "unknown": {"files": len(proposal.survey.unknown), "bytes": sum(f.size for f in proposal.survey.unknown)},
        "next_eligible": proposal.next_eligible,
        "warnings": proposal.warnings,
    }


def _frees(proposal: Proposal) -> str:
    where, size = proposal.destination, units.size(proposal.freed)
    if not where:
        return f"Frees {size}, with an archive on another volume."
    if where.same_volume:
        return f"Frees about {size}, by compression." if where.compress else "Frees 0 B: a plain move on one volume."
    return f"Frees {size}."


def _figures(sessions: Iterable[Session]) -> tuple[str, str, str]:
    led, files, size = map(sum, zip(*((s.has_transcript, len(s.files), s.size) for s in sessions), strict=True))
    return f"{led:,}", f"{files:,}", units.size(size)


def _breakdown(page: Page, sessions: list[Session], every_file: bool) -> None:
    by_project, by_rule = defaultdict(list), defaultdict(list)
    for session in sessions:
        by_project[projects.label(session.places)].append(session)
        for file in session.files:
            by_rule[file.rule].append(file.size)
    ranked = sorted(by_project.items(), key=lambda item: -sum(session.size for session in item[1]))
    if len(ranked) > _MOST_PROJECTS + 1 and not every_file:
        rest = [session for _, group in ranked[_MOST_PROJECTS:] for session in group]
        ranked[_MOST_PROJECTS:] = [(f"{len(ranked) - _MOST_PROJECTS} more projects (--files lists them)", rest)]
    page.table([(name, *_figures(group)) for name, group in ranked], "<rrr", ("Project", "Sessions", "Files", "Size"))
    page.gap()
    rules = sorted(by_rule.items(), key=lambda item: -sum(item[1]))
    page.table(
        [(rule, f"{len(sizes):,}", units.size(sum(sizes))) for rule, sizes in rules], "lrr", ("Rule", "Files", "Size")
    )
    if every_file:
        page.gap()
        page.table([(units.size(f.size), f.rule, f.path) for session in sessions for f in session.files], "rll")
