"""The arguments and the output of each `retain memory` command."""
