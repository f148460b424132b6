"""A stand-in for rclone, for the remote `plain:` alone. The real one spends most of a test on starting up."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

_really_run = subprocess.run
_WITH_A_VALUE = ("--config", "--files-from-raw", "--backup-dir", "--match")


def run(command, *more, **keys):
    if Path(command[0]).name != "rclone" or "obscure" in command:
        return _really_run(command, *more, **keys)
    rest, words, flags = iter(command[1:]), [], {}
    for word in rest:
        name, _, value = word.partition("=")
        if word.startswith("--"):
            flags.setdefault(name, []).append(next(rest) if name in _WITH_A_VALUE else value)
        else:
            words.append(word)
    verb, *places = words[0], *(Path(word.removeprefix("plain:")) for word in words[1:])
    if verb == "lsf" and not places[0].is_dir():
        return subprocess.CompletedProcess(command, 3, "", "directory not found")
    names = Path(flags["--files-from-raw"][0]).read_text().splitlines() if "--files-from-raw" in flags else []
    return subprocess.CompletedProcess(command, 0, VERBS[verb](flags, names, *places) or "", "")


def _list(flags, names, top):
    patterns = [pattern.lstrip("/").replace("**", "**/*") for pattern in flags.get("--include", [])]
    found = (file for pattern in patterns or ["**/*" if "--recursive" in flags else "*"] for file in top.glob(pattern))
    with_time = flags["--format"] == ["tp"]
    return "".join(
        f"{int(file.stat().st_mtime)};" * with_time + f"{file.relative_to(top).as_posix()}\n"
        for file in found
        if file.is_file()
    )


def _copy(flags, names, source, target):
    for name in names:
        if not (source / name).is_file() or ((target / name).exists() and "--ignore-existing" in flags):
            continue
        if (target / name).exists() and "--backup-dir" in flags:
            kept = Path(flags["--backup-dir"][0].removeprefix("plain:"), name)
            kept.parent.mkdir(parents=True, exist_ok=True), (target / name).rename(kept)
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(shutil.copy2(source / name, target / f"{name}.partial"), target / name)


def _check(flags, names, source, target):
    both = (name for name in names if (source / name).is_file() and (target / name).is_file())
    alike = (name for name in both if (source / name).read_bytes() == (target / name).read_bytes())
    Path(flags["--match"][0]).write_text("".join(f"{name}\n" for name in alike))


def _delete(flags, names, top):
    for name in names:
        (top / name).unlink(missing_ok=True)


def _remove_empty_folders(flags, names, top):
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


VERBS = {
    "version": lambda *_: "rclone v1.73.0\n",
    "listremotes": lambda *_: "plain: local\n",
    "config": lambda *_: f"{os.environ['RCLONE_CONFIG']}\n",
    "cat": lambda flags, names, file: file.read_text(),
    "lsf": _list,
    "copy": _copy,
    "check": _check,
    "delete": _delete,
    "rmdirs": _remove_empty_folders,
}
