"""The arguments and the output of each `retain schedule` command."""
