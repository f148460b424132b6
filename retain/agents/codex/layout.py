"""The names in Codex's folder."""

import re

SESSIONS, ARCHIVED, LOCKS, MEMORIES = "sessions", "archived_sessions", "thread-writer-locks", "memories"
PACKED = ".zst"
ID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# "rollout-2026-03-31T12-30-00-THREAD.jsonl". After a revert, the thread goes on in "...-THREAD_PART.jsonl".
ROLLOUT = re.compile(rf"rollout-.*-(?P<thread>{ID})(?:_(?P<part>{ID}))?\.jsonl(?:\.zst)?")
# The files in `memories/` from which Codex works out the others. It prunes and rewrites them as it goes.
WORKING_NOTE = re.compile(
    r"raw_memories\.md|phase2_workspace_diff\.md|rollout_summaries/.*|extensions/[^/]+/resources/.*|\..*", re.DOTALL
)
