"""The set-up and the verdict: `init`, `status`, `context` and `uninstall`."""
