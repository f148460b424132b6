"""File names as other systems see them: which spellings are one name, and which names Windows forbids.

The prompt hook loads this module, so it imports only what `json` has loaded already, and `unicodedata`.
"""

import re
import unicodedata
from collections.abc import Callable

# A character that no Windows name may hold, as in `a:b`, or a final dot or space, which Windows drops: `notes.`.
_FORBIDDEN_ON_WINDOWS = r'[\x00-\x1f<>:"/\\|?*]|[. ]\Z'
# The name of a device, with or without a suffix: `NUL`, `com1.md`, `con .txt`.
_WINDOWS_DEVICE = r"(?i)(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$)"


def fold_case(name: str) -> str:
    """One spelling for names that differ only in letter case or Unicode form, such as `Café.md` and `CAFÉ.md`.

    Use it to find the file that a name means.
    """
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", name).casefold()


def fold_widely(name: str) -> str:
    """Like `fold_case`, but look-alike forms are one too, such as the ligature `ﬁ` and `fi`.

    Use it to protect a name, where a match too many is the safe mistake.
    """
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFKC", name).casefold()


def collision_key(name: str) -> str:
    """Equal for two names that some volume takes for one. Use it to choose a name that is free everywhere.

    Windows compares in upper case, where the Turkish dotless i is the same letter as `i`.
    """
    return fold_case(name.upper())


def is_windows_device(name: str) -> bool:
    return re.match(_WINDOWS_DEVICE, name) is not None


def is_forbidden_on_windows(name: str) -> bool:
    """Whether Windows refuses this name of one file or folder, or takes it to mean something else."""
    return re.search(_FORBIDDEN_ON_WINDOWS, name) is not None or is_windows_device(name)


def replace_forbidden_on_windows(name: str, replacement: Callable[[str], str]) -> str:
    """The name with each character that Windows forbids replaced. It may still be the name of a device."""
    return re.sub(_FORBIDDEN_ON_WINDOWS, lambda match: replacement(match[0]), name)


def looks_remote(text: str) -> bool:
    """Whether rclone would take it for a remote. A drive letter is none."""
    return re.match(r":|[^/\\:]{2,}:", text) is not None
