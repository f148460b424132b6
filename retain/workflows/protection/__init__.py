"""Whether the user is protected: the checklist that `status` opens with, and `init` ends with."""
