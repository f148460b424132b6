"""The terms and the question of a standing approval, as `schedule install` and `init` show and record them."""

import msgspec

from retain.base import machine, units
from retain.cli.ui.page import Page
from retain.schedule.install import Installation
from retain.sessions.policy import BYPRODUCT
from retain.sessions.retention.standing_approval import Scope, StandingApproval


def question(plan: Installation) -> str:
    job = plan.job
    copies = ", and copy all that stays in place there," if plan.scope.copy_recent else ""
    replica = f" and send that to {plan.scope.replica}," if plan.scope.replica else ""
    titles = [scope.policy.client.title for scope in plan.scopes]
    whose = f" of {', '.join(titles[:-1])} and {titles[-1]}" if len(titles) > 1 else ""
    work = f"move these transcripts and logs{whose} to this archive{copies}{replica}"
    return f"Let {job.backend} {work} {job.timing}, without asking again?"


def approval(plan: Installation, shown: Page, how: str) -> StandingApproval:
    """The record of a yes to `question`, under the page that was shown."""
    asked = f"{shown.text}\n{question(plan)}"
    return StandingApproval(
        machine.user_at_host(), units.now(), how, asked, plan.scope, plan.scopes[1:] or msgspec.UNSET
    )


def terms(plan: Installation, *, with_patterns: bool = True) -> Page:
    page, scope = Page(), plan.scope
    page.facts(
        [
            ("When", f"{plan.job.timing}, by {plan.job.backend}"),
            ("Archive", scope.archive + (" (compressed)" if scope.compress else "")),
        ]
    )
    page.heading("Unattended runs may move only what these rules name")
    for each in plan.scopes:
        _rules(page, each, with_patterns)
    page.gap()
    page.say("They never move notes, instructions or unknown files, and never prune.")
    page.say(f"These stay in place, and get a copy: {_what_stays(plan.scopes)}.")
    if scope.copy_recent:
        page.say(
            "They also copy each session that stays in place, young and open ones too, and the plans, uploads and "
            "stray transcripts that the client deletes. They never copy settings or credentials."
        )
    if scope.replica:
        how = ", which is NOT encrypted" if scope.allow_unencrypted else ""
        page.say(f"They then send what is new to the replica {scope.replica}{how}.")
    if due := [session for session in plan.due if session.has_transcript]:
        size = units.size_at_most(sum(session.size for session in plan.due))
        page.say(
            f"Today a run would move {units.count(len(due), 'session')}, and {size} in all. The client does not list a "
            "session that has moved, and `retain resume` brings it back."
        )
    if scope.allow_write_back is True:
        page.say("They may unlink a file while its only copy is in the archive's write-back cache.")
    if plan.changes:
        page.heading("Beyond the earlier approval")
    for change in plan.changes:
        page.say(f"- {change}", indent="  ", hanging="  ")
    return page


def _what_stays(scopes: list[Scope]) -> str:
    kinds = ["pinned sessions", "background jobs"]
    if any(scope.policy.keep_desktop_sessions and scope.policy.client.has_managed_stores for scope in scopes):
        kinds.append("sessions of the desktop app")
    count = scopes[0].policy.newest_to_keep
    if count is None:
        kinds.append("the newest session of each project that exists")
    elif count:
        kinds.append(f"the newest {units.count(count, 'session')} of each project")
    return f"{', '.join(kinds[:-1])} and {kinds[-1]}"


def _rules(page: Page, scope: Scope, with_patterns: bool) -> None:
    policy = scope.policy
    rules = {name: rule for name, rule in policy.rules.items() if rule.verdict == BYPRODUCT}
    own_windows = {name: rule.older_than for name, rule in rules.items()}
    own_windows |= {name: project.older_than for name, project in policy.projects.items()}
    windows = [f"{name}: {units.age(units.parse_window(text))}" for name, text in own_windows.items() if text]
    page.gap()
    page.facts(
        [
            ("Folder", f"{scope.claude_dir} ({policy.client.title})"),
            ("Window", "; ".join([units.age(policy.window), *windows])),
        ]
    )
    if not with_patterns:
        page.facts([("Rules", ", ".join(rules))])
        return
    rows = []
    for name, rule in rules.items():
        first, *others = rule.patterns
        rows.append((name, first))
        rows += [("", pattern) for pattern in others]
    page.table(rows, "ll")
