"""The arguments and the output of each `retain hooks` command."""
