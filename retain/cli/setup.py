"""`retain init`."""

from retain import config, shell, units
from retain.cli import consent, plan_view
from retain.cli import options as o
from retain.cli.page import Page, emit, tell
from retain.workflows import setup
from retain.workflows.destination import Choice
from retain.workflows.folder import open_folder


def init(
    archive: o.Archive = None,
    older_than: o.OlderThan = None,
    compress: o.Compress = None,
    allow_same_volume: o.AllowSameVolume = False,
    allow_volatile: o.AllowVolatile = False,
    claude_dir: o.ClaudeDir = None,
    policy: o.Policy = None,
    yes: o.Yes = False,
    as_json: o.Json = False,
) -> None:
    """Choose the archive and the window."""
    folder = open_folder(claude_dir, policy)
    job = setup.prepare(folder, Choice(archive, compress, allow_same_volume, allow_volatile), older_than)
    where, page = job.destination, Page()
    page.facts(
        [
            ("Archive", plan_view.describe(where)),
            ("Window", units.age(units.parse_age(job.older_than))),
            ("Saved in", str(config.path())),
        ]
    )
    warnings = ["A plain move on one volume frees 0 B. --compress does free space."] * (
        where.same_volume and not where.compress
    )
    page.warnings(warnings)
    question = f"{'Create this archive and save' if where.is_new else 'Save'} these settings? No file moves yet."
    consent.require(page, question, yes=yes, as_json=as_json)
    setup.carry_out(job)
    if as_json:
        emit(config=config.path(), **{**job.values, "older_than": job.older_than}, warnings=warnings)
    else:
        tell(f"Saved. Next, see what would move:\n  {shell.command('retain', 'plan', *folder.flags)}")
