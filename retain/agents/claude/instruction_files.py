"""Which files in the Claude folder are the user's own instructions.

The hook after each write loads this module, so it imports nothing.
"""

TOP_FILE = "CLAUDE.md"
FOLDERS = ("rules", "skills", "commands", "agents")
# What a skill's tools leave beside it.
_GENERATED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
# In the name of a file that is not Markdown, these suggest a key or a setting.
_PRIVATE_WORDS = ("secret", "credential", "token", "password", "auth", "cookie", "settings", "config", "key", "id_")
_PRIVATE_ENDINGS = (".env", ".pem", ".p12", ".pfx", ".jsonl")


def may_lead_to_one(name: str) -> bool:
    """`name` is a path below the Claude folder, with `/`. A hidden file, such as `.env`, is never one."""
    parts = name.split("/")
    if parts[0] not in (TOP_FILE, *FOLDERS):
        return False
    return not any(part.startswith(".") or part in _GENERATED_FOLDERS for part in parts)


def is_one(name: str) -> bool:
    last = name.rpartition("/")[2].lower()
    if not may_lead_to_one(name) or name in FOLDERS:
        return False
    return last.endswith(".md") or not (last.endswith(_PRIVATE_ENDINGS) or any(word in last for word in _PRIVATE_WORDS))
