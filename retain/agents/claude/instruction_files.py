"""Which files in the Claude folder are the user's own instructions.

The hook after each write loads this module, so it imports nothing.
"""

TOP_FILE = "CLAUDE.md"
FOLDERS = ("rules", "skills", "commands", "agents")
TOPS = (TOP_FILE, *FOLDERS)
# What a skill's tools leave beside it.
_GENERATED_FOLDERS = ("node_modules", "__pycache__", "venv", "site-packages")
# In the path of a file that is not Markdown, below its skill's own folder, these suggest a key or a setting.
_PRIVATE_WORDS = ("secret", "cred", "token", "password", "auth", "cookie", "account", "key", "id_", "env")
_SETTINGS_WORDS = ("settings", "config", "mcp.")
_PRIVATE_ENDINGS = (".env", ".pem", ".p12", ".pfx", ".jsonl")


def may_lead_to_one(name: str, tops: tuple[str, ...] = TOPS) -> bool:
    """`name` is a path below the Claude folder, with `/`. A hidden file, such as `.env`, is never one.

    Another client's folder has other `tops`.
    """
    parts = name.split("/")
    if parts[0] not in tops:
        return False
    return not any(part.startswith(".") or part in _GENERATED_FOLDERS for part in parts)


def is_one(name: str, tops: tuple[str, ...] = TOPS) -> bool:
    is_a_top_folder = name in tops and not name.endswith(".md")
    if not may_lead_to_one(name, tops) or is_a_top_folder:
        return False
    end = name.lower().split("/", 2)[-1]
    looks_private = end.endswith(_PRIVATE_ENDINGS) or any(word in end for word in _PRIVATE_WORDS + _SETTINGS_WORDS)
    return end.endswith(".md") or not looks_private
