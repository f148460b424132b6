"""Test on Windows Python under Wine: python3 scripts/wine.py SCRATCH [--only suite|drives] [arguments for pytest]

Needs Linux with wine, micromamba and pip. SCRATCH holds the Python, the Wine prefix and a home folder, and a second
run reuses them. The second drive is a temporary folder in /dev/shm.
"""

import argparse
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from environment import ROOT

PYTHON = "3.12"
# pip reads `sys_platform` markers for the system that it runs on, so it would leave out colorama.
FOR_TESTS = ["colorama", "hypothesis", "pyfakefs", "pytest", "pytest-xdist"]
# This needs grimp, whose native code does not load under Wine 8. Nor does Kingfisher's.
LEFT_OUT = "tests/test_code_layout.py"
HOME = "C:\\trial"
DEEP = "E:\\" + "\\".join(["a folder with a long name, é and 日本語"] * 4)
SEED = """
import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from world import Claude
from retain.base import fs
claude = Claude(fs.extended(Path(sys.argv[2])))
for number in range(20):
    claude.session(40 + number, "日本語 é " * 5000, cwd="C:\\\\work\\\\café-日本語\\\\" + "deep\\\\" * number)
claude.session(1)
claude.write("projects/C--work-app/memory/MEMORY.md", "- [日本語](note.md) — a note\\n", 400)
claude.write("projects/C--work-app/memory/note.md", "Keep me.\\n", 400)
"""
# Two calls that Windows has and Wine 8 lacks: CopyFile2, and the final name of a path over 260 characters.
# It also aborts in the WMI query of Python's `platform`, which does without if the module is missing.
GAPS = """
import _winapi, ntpath, sys
sys.modules["_wmi"] = None
del _winapi.CopyFile2
def final_name(path, ask=ntpath._getfinalpathname):
    try:
        return ask(path)
    except OSError as error:
        if error.winerror != 234:
            raise
        return path
ntpath._getfinalpathname = final_name
"""
STAND_INS = """
import pathlib, sys
sys.path.insert(0, sys.argv[1])
import fake_schedulers
fake_schedulers.write(pathlib.Path(sys.argv[2]))
"""
HOLD = "import sys; file = open(sys.argv[1]); print(flush=True); sys.stdin.read()"


class Wine:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.prefix = scratch / "prefix"
        self.drive_c = self.prefix / "drive_c"
        self.python = self.drive_c / "python"
        self.checkout = self.drive_c / "checkout"
        (scratch / "home").mkdir(parents=True, exist_ok=True)
        self.variables = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(scratch / "home"),
            "WINEPREFIX": str(self.prefix),
            "WINEDEBUG": "-all",
            # No installers and no debugger to wait for.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
            "WINEPATH": f"{HOME}\\schedulers;C:\\python;C:\\python\\Library\\bin",
            "RETAIN_TEST_RAM_DISK": "E:\\",
            "CLAUDE_CONFIG_DIR": f"{HOME}\\.claude",
            "CODEX_HOME": f"{HOME}\\.codex",
            "GEMINI_CLI_HOME": HOME,
            "RETAIN_CONFIG_DIR": f"{HOME}\\config",
            "RETAIN_DATA_DIR": f"{HOME}\\data",
            "RETAIN_MANAGED_SETTINGS_DIR": f"{HOME}\\managed",
        }

    def run(self, *words: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
        environment, folder = {**self.variables, **variables}, self.drive_c if self.drive_c.exists() else self.scratch
        return subprocess.run(["wine", *words], env=environment, cwd=folder, input=b"", capture_output=True)

    def start(self, *words: str) -> subprocess.Popen[bytes]:
        """With pipes only: under Wine, Python cannot start with a stream that is a file."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(["wine", *words], env=self.variables, cwd=self.checkout, **pipes)

    def retain(self, *words: str, code: int = 0, **variables: str) -> bytes:
        done = self.run("python", "-m", "retain", *words, **variables)
        require(done.returncode == code, f"retain {' '.join(words)} exits {code}", done, quiet=True)
        return done.stdout

    def boot(self) -> None:
        """Once for all commands, with the drives as they are now. Its services must inherit none of our pipes."""
        self.stop()
        for command in (["wineserver", "--wait"], ["wineserver", "--persistent"], ["wine", "wineboot"]):
            quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
            subprocess.run(command, env=self.variables, cwd=self.drive_c, check=True, **quiet)

    def stop(self) -> None:
        """Ends the processes of this prefix, and no others."""
        subprocess.run(["wineserver", "--kill"], env=self.variables, capture_output=True)


def require(holds: object, claim: str, evidence: object = "", *, quiet: bool = False) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}\n{evidence}")
    if not quiet:
        print(f"ok: {claim}", flush=True)


def set_up(wine: Wine) -> None:
    if not (wine.prefix / "system.reg").exists():
        for words in (["wineboot", "--init"], ["reg", "add", r"HKCU\Software\Wine", "/v", "Version", "/d", "win10"]):
            done = wine.run(*words)
            require(done.returncode == 0, " ".join(words), done)
    (wine.prefix / "dosdevices/z:").unlink(missing_ok=True)  # Wine's drive for all of the machine's own files
    if not (wine.python / "python.exe").exists():
        root = os.environ.get("MAMBA_ROOT_PREFIX", wine.scratch / "mamba")
        create = ["micromamba", "create", "--yes", "--quiet", "--root-prefix", root, "--prefix", wine.python]
        subprocess.run([*create, "--platform", "win-64", "-c", "conda-forge", f"python={PYTHON}"], check=True)
    packages = wine.python / "Lib/site-packages"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = [requirement.partition(";")[0] for requirement in project["dependencies"]] + FOR_TESTS
    stamp = packages / "installed.json"
    if not stamp.exists() or json.loads(stamp.read_bytes()) != wanted:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-compile", "--target", packages]
        wheels = ["--platform", "win_amd64", "--python-version", PYTHON, "--only-binary", ":all:"]
        subprocess.run([*install, *wheels, *wanted], check=True)
        stamp.write_text(json.dumps(wanted), encoding="utf-8")
    (packages / "sitecustomize.py").write_text(GAPS, encoding="utf-8")
    for folder in (wine.checkout, packages / "retain", wine.drive_c / "trial"):
        shutil.rmtree(folder, ignore_errors=True)
    hidden = (".git", ".venv", ".programs", ".hypothesis", ".*_cache")
    generated = shutil.ignore_patterns(*hidden, "__pycache__", "build", "*.egg-info")
    shutil.copytree(ROOT, wine.checkout, ignore=generated)
    # Installed as a wheel would be, since hooks and scheduled jobs run with -P.
    shutil.copytree(wine.checkout / "retain", packages / "retain")
    shutil.copytree(ROOT / "policies", packages / "retain/policies")


def suite(wine: Wine, arguments: list[str]) -> bool:
    with wine.start("python", "-P", "-m", "pytest", f"--ignore={LEFT_OUT}", *arguments) as pytest:
        while data := pytest.stdout.read1():
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
    return pytest.returncode == 0


def hashes(folder: Path) -> dict[str, tuple[str, int]]:
    """Read from the Linux side, so that the check does not rest on Wine."""
    return {
        path.relative_to(folder).as_posix(): (hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


def drives(wine: Wine, drive_e: Path) -> None:
    claude = wine.drive_c / "trial/.claude"
    done = wine.run("python", "-c", SEED, "C:\\checkout\\tests", f"{HOME}\\.claude")
    require(done.returncode == 0, "a Claude folder is made on C:", done)
    # Wine's own schtasks starts no task, and leaves services behind that keep its pipes open.
    wine.run("python", "-c", STAND_INS, "C:\\checkout\\tests", f"{HOME}\\schedulers")
    before = hashes(claude)
    parent = drive_e / DEEP[3:].replace("\\", "/")
    parent.mkdir(parents=True)
    wine.retain("init", "--archive", f"{DEEP}\\archive", "--allow-volatile", "--yes")
    store = f"{HOME}\\.claude\\projects\\C--work-app\\memory"
    for page in ("cp437", "cp932"):
        for command in (["status"], ["plan", "--files"], ["memory", "report", "--store", store], ["--help"]):
            wine.retain(*command, PYTHONIOENCODING=page).decode(page)
        print(f"ok: status, plan, memory report and --help print in {page}")

    planned = {file["path"] for file in json.loads(wine.retain("plan", "--json"))["files"]}
    require(len(planned) == 80 and hashes(claude) == before, "plan lists 80 files, and changes none")
    result = json.loads(wine.retain("apply", "--yes", "--json"))
    stored = hashes(parent / "archive/runs" / result["run"] / "files")
    require(hashes(claude) == {path: before[path] for path in before.keys() - planned}, "apply takes only those")
    require({path: stored[path][0] for path in stored} == {path: before[path][0] for path in planned}, "E: holds each")
    longest = len(result["manifest"].replace("manifest.json", "files\\")) + max(map(len, stored))
    require(longest > 260 and result["freed_bytes"], f"{result['freed_bytes']} bytes freed; longest path {longest}")
    wine.retain("archive", "verify")
    wine.retain("undo", "--no-touch", "--yes")
    require(hashes(claude) == before, f"undo leaves all {len(before)} files with their hashes and times")

    unhold(wine)
    held = min(path for path in planned if path.count("/") == 2 and path.endswith(".jsonl"))
    with wine.start("python", "-c", HOLD, f"\\\\?\\{HOME}\\.claude\\" + held.replace("/", "\\")) as holder:
        holder.stdout.readline()
        wine.retain("apply", "--yes", "--compress", code=3)
    kept = {path for path in before if path not in planned or Path(held).stem in path}
    require(hashes(claude) == {path: before[path] for path in kept}, "a session with a file held open stays whole")

    wine.retain("schedule", "install", "--yes")
    done = wine.run("python", "-c", DETACHED)
    state = json.loads(wine.retain("schedule", "status", "--json"))["state"]
    moved = hashes(claude).keys() == before.keys() - planned
    require(done.returncode == 0 and state == "working" and moved, "pythonw runs the scheduled job", (done, state))
    require(any((parent / "archive/history").glob("*.git/refs/heads/*")), "it mirrors the history of the notes")
    wine.retain("schedule", "remove", "--yes")


def unhold(wine: Wine) -> None:
    """What an undo brings back is held for a while, and the holds are in the state file."""
    (wine.drive_c / "trial/data/state.json").unlink()


# As Task Scheduler starts it: with no console and no standard streams.
DETACHED = """
import subprocess, sys
none = subprocess.STARTUPINFO(dwFlags=subprocess.STARTF_USESTDHANDLES)
command = ["pythonw", "-P", "-m", "retain", "schedule", "run"]
sys.exit(subprocess.call(command, startupinfo=none, creationflags=subprocess.DETACHED_PROCESS))
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", choices=["suite", "drives"])
    options, for_pytest = parser.parse_known_args()
    if missing := [name for name in ("wine", "wineserver", "micromamba") if not shutil.which(name)]:
        sys.exit(f"Install {' and '.join(missing)}, then run this again.")
    if options.scratch.resolve().is_relative_to(ROOT):
        sys.exit("Choose a scratch folder outside the checkout.")
    wine = Wine(options.scratch.resolve())
    link = wine.prefix / "dosdevices/e:"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as drive_e:
        try:
            set_up(wine)
            link.unlink(missing_ok=True)
            link.symlink_to(drive_e)
            wine.boot()
            if options.only != "suite":
                drives(wine, Path(drive_e))
            return 0 if options.only == "drives" or suite(wine, for_pytest) else 1
        finally:
            wine.stop()
            link.unlink(missing_ok=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
