"""The way into the commands: the help's list of them by job, and what a bare `retain` says."""

from typing import Any

from typer.core import TyperGroup

from retain.base import config
from retain.cli.ui.page import tell

# For `retain` itself and for `retain memory`. The other groups are short.
JOBS = {
    "retain": {
        "Every day": ("init", "status", "search", "show", "resume"),
        "Free space": ("plan", "apply", "undo", "pin", "unpin", "explain"),
        "When the agent forgets": ("memory", "context"),
        "After a rename, or on a new machine": ("move", "recover"),
        "Behind the scenes": ("archive", "schedule", "hooks", "uninstall"),
    },
    "memory": {
        "Check and mend": ("check", "index"),
        "Get notes back": ("restore", "rescue", "log", "diff", "snapshot"),
        "Find and tidy": ("recall", "report", "retire", "split"),
    },
}
_NAME_WIDTH = 9


class ByJob(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """The commands come before the options."""
        jobs = JOBS.get(ctx.info_name, {"Commands": tuple(self.commands)})
        for job, names in jobs.items():
            shown = [name for name in names if not self.commands[name].hidden]
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(_NAME_WIDTH), self.commands[name].get_short_help_str(66)) for name in shown]
                )
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """`format_options` has listed them."""


def point_to_the_next_step() -> None:
    """It looks at nothing but the configuration, so it is quick and changes nothing."""
    if not config.load().archive:
        tell(
            "retain keeps your agent's sessions and notes from being lost, and frees the space that old sessions take. "
            "`retain --help` lists all that it does.\n\n"
            "It is not set up yet. This asks a few questions, and moves nothing:\n  retain init"
        )
        return
    tell(
        "retain is set up. `retain --help` lists all that it does.\n\n"
        "To find an old session:\n  retain search WORDS\n"
        "To see whether you are protected:\n  retain status"
    )
