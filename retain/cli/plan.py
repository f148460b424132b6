"""`retain plan`."""

from retain.archive import destination
from retain.archive.destination import ArchiveChoice
from retain.cli.ui import options, progress
from retain.cli.ui.page import emit
from retain.cli.views import agents_view, plan_view
from retain.housekeeping import plan as workflow
from retain.housekeeping.plan import Selection
from retain.sessions.agent_folder import open_folder


def command(
    older_than: options.OlderThan = None,
    before: options.Before = None,
    max_size: options.MaxSize = None,
    project: options.Project = None,
    keep_last: options.KeepLast = None,
    copy_recent: options.CopyRecent = None,
    files: options.Files = False,
    out: options.Out = None,
    archive: options.Archive = None,
    compress: options.Compress = None,
    allow_same_volume: options.AllowSameVolume = False,
    allow_volatile: options.AllowVolatile = False,
    allow_write_back: options.AllowWriteBack = False,
    as_of: options.AsOf = None,
    own_windows: options.OwnWindows = False,
    agent: options.Agent = None,
    claude_dir: options.ClaudeDir = None,
    policy: options.Policy = None,
    as_json: options.Json = False,
) -> None:
    """Show what would move. Changes nothing."""
    folder = open_folder(claude_dir, policy, agent)
    selection = Selection(
        older_than, before, max_size, options.project_names(project), keep_last, as_of, own_windows, copy_recent
    )
    choice = ArchiveChoice(archive, compress, allow_same_volume, allow_volatile, allow_write_back)
    where = destination.choose(folder, choice, ["plan", *folder.flags, *selection.flags])
    with progress.waiting("Reading the sessions"):
        proposal = workflow.propose(folder, selection, where)
    proposal.warnings.extend(filter(None, [proposal.shortage]))
    if out:
        workflow.save_plan(proposal, out)
    if as_json:
        emit(**plan_view.as_json(proposal), apply_command=proposal.apply_command(out))
        return
    page = plan_view.render(proposal, files)
    agents_view.mention_others(page, folder)
    page.gap()
    if out:
        page.say(f"Saved the plan as {out}.")
    if not where:
        page.say("\n".join(["First choose an archive.", *destination.suggestions(folder)]))
    if not proposal.is_empty and not proposal.shortage:
        page.say(f"To apply {'this plan' if out else 'this cutoff'}:\n  {proposal.apply_command(out, in_full=False)}")
    page.show()
