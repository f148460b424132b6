"""The arguments and the output of each `retain archive` command."""
