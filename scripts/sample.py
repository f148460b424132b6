"""Generate a realistic Claude folder, for the demo, tests and benchmarks.

The same arguments, `now` included, give the same bytes. Sizes are in MiB. The benchmark folder is:

    python3 scripts/sample.py FOLDER --megabytes 600 --sessions 540 --notes 430 --largest-mb 92
"""

import argparse
import json
import os
import random
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

MIB = 2**20
DAY = 86_400
OLDEST_DAYS = 60

PROJECTS = ["billing-api", "storefront", "data-pipeline", "mobile-app", "infra", "docs-site"]
MEMORY_ONLY = "old-prototype"
NOUNS = (  # noqa: SIM905 - a list would take a line for each word
    "account address alert asset backup batch branch bucket build cache cart channel client column config coupon "
    "cursor customer deploy device event export feed field filter fixture gateway header image import invoice job "
    "label ledger limit locale lock message metric migration order page payload payment price profile query queue "
    "record refund region release report request route schema search server shard socket stream table tenant token "
    "upload user version webhook worker"
).split()
VERBS = ["add", "build", "check", "clean", "fetch", "fix", "load", "merge", "move", "parse", "retry", "save", "update"]
LINES = [
    "def {verb}_{a}({b}, {c}_id, *, limit={number}):",
    "    {a}_{b} = self.{c}.{verb}({a}, timeout={number})",
    "    if {a}.{b} is None or not {c}:",
    '        raise ValueError("cannot {verb} the {a} of this {b}")',
    "    return [{a}.{b} for {a} in {c}_list]",
    "src/{a}/{b}_{c}.py:{number}: unused name '{verb}_{b}'",
    "tests/test_{a}.py::test_{verb}_{b}_with_{c} PASSED",
    "INFO {a}.{b} {verb} {c}={tag} took {number} ms",
    "We should {verb} the {a} before the {b} reaches the {c}.",
    "{tag} {verb} {a} {b} (+{number})",
]
# How often a line recurs. It is set so that zstd level 3 shrinks a large sample about 4.3 times, like real transcripts.
REPETITION = 4

Record = dict[str, Any]


class Dice(random.Random):
    """Seeded ids and text."""

    def id(self) -> str:
        return str(uuid.UUID(bytes=self.randbytes(16), version=4))

    def hex(self, digits: int) -> str:
        return self.randbytes(digits).hex()[:digits]

    def fill(self, template: str) -> str:
        a, b, c = self.sample(NOUNS, 3)
        return template.format(verb=self.choice(VERBS), a=a, b=b, c=c, number=self.randrange(900), tag=self.hex(8))

    def shares(self, total: float, count: int) -> list[int]:
        """`count` sizes that add up to about `total`: many small, a few large."""
        weights = [min(self.lognormvariate(0, 1.3), 25) for _ in range(count)]
        unit = total / (sum(weights) or 1)
        return [int(weight * unit) for weight in weights]


class Text:
    """Code, logs and prose. Slicing one pool is far faster than making each piece anew."""

    def __init__(self, dice: Dice, total: int) -> None:
        # A large pool outreaches the compressor's window, so that the reuse of slices does not flatter it.
        count = max(2_000, min(total // 20, 600_000))
        lines = [dice.fill(dice.choice(LINES)) for _ in range(count // REPETITION)]
        self._pool = "\n".join(dice.choices(lines, k=count))
        self._dice = dice

    def take(self, size: int) -> str:
        start = self._dice.randrange(len(self._pool))
        pieces = [self._pool[start : start + size]]
        while (size := size - len(pieces[-1])) > 0:
            pieces.append(self._pool[:size])
        return "".join(pieces)


class Session(NamedTuple):
    id: str
    cwd: str
    end: float


class Sample:
    def __init__(self, folder: Path, seed: int, total: int, now: float) -> None:
        self.folder, self.now = folder, now
        self.dice = Dice(seed)
        self.text = Text(self.dice, total)

    def write(self, path: str, pieces: Iterable[str], mtime: float) -> int:
        target = self.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb", buffering=MIB) as file:
            size = sum(file.write(piece.encode()) for piece in pieces)
        target.chmod(0o600 if target.suffix == ".jsonl" else 0o644)
        os.utime(target, (mtime, mtime))
        return size

    def session(self, session: Session, size: int, *, with_sidecars: bool) -> None:
        if with_sidecars:
            size -= self.sidecars(session, size // 10)
        prompt = self.dice.fill("Please {verb} the {a} {b}, and keep the {c} tests passing.")
        first = {"type": "file-history-snapshot", "messageId": self.dice.id(), "snapshot": {"trackedFileBackups": {}}}
        last = [
            {"type": "last-prompt", "lastPrompt": prompt, "sessionId": session.id},
            {"type": "cost-state", "sessionId": session.id, "totalCostUSD": round(size / MIB, 2)},
        ]
        lines = chain([json_line(first)], self.conversation(session, prompt, size), map(json_line, last))
        self.write(f"{project_folder(session.cwd)}/{session.id}.jsonl", lines, session.end)

    def sidecars(self, session: Session, size: int) -> int:
        """Write some of a session's other files, of about `size` bytes each, and return their total."""
        dice, own = self.dice, f"{project_folder(session.cwd)}/{session.id}"
        files: dict[str, Iterable[str]] = {}
        if dice.random() < 0.25:
            agent = dice.hex(17)
            task = dice.fill("Find each place where we {verb} the {a} {b}.")
            files[f"{own}/subagents/agent-{agent}.jsonl"] = self.conversation(session, task, 2 * size, agent)
            files[f"{own}/subagents/agent-{agent}.meta.json"] = [json_line({"agentType": "Explore"})]
        for _ in range(dice.choice([0, 0, 0, 0, 0, 1, 2])):
            files[f"{own}/tool-results/{dice.hex(9)}.txt"] = [self.text.take(size)]
        for version in range(dice.choice([0, 0, 0, 0, 0, 1, 2])):
            files[f"file-history/{session.id}/{dice.hex(16)}@v{version + 1}"] = [self.text.take(size // 4)]
        if dice.random() < 0.2:
            files[f"debug/{session.id}.txt"] = [f"{stamp(session.end)} [DEBUG] ", self.text.take(size // 2)]
        if dice.random() < 0.15:
            todo = {"content": dice.fill("{verb} the {a} {b}"), "status": "completed"}
            files[f"todos/{session.id}-agent-{session.id}.json"] = [json.dumps([todo])]
        return sum(self.write(path, pieces, session.end) for path, pieces in files.items())

    def conversation(self, session: Session, prompt: str, size: int, agent: str | None = None) -> Iterator[str]:
        """About `size` bytes of messages. The last is an answer, at the session's end."""
        common = {"isSidechain": bool(agent), "entrypoint": "cli", "cwd": session.cwd, "sessionId": session.id}
        common |= {"agentId": agent} if agent else {}
        parent, left = None, size

        def line(role: str, content: str | list[Record], at: float) -> str:
            nonlocal parent, left
            record = {"parentUuid": parent, "type": role, "message": {"role": role, "content": content}}
            parent = self.dice.id()
            text = json_line({**record, "uuid": parent, "timestamp": stamp(at), **common})
            left -= len(text)
            return text

        def clock() -> float:
            return session.end - 1 - min(size / 300, 6 * 3600) * max(left, 0) / max(size, 1)

        yield line("user", prompt, clock())
        while left > 2_000:
            call = f"toolu_{self.dice.hex(24)}"
            command = {"command": self.dice.fill("git grep -n {verb}_{a} src/{b}")}
            output = self.text.take(min(int(self.dice.lognormvariate(8.2, 1.2)), int(left * 0.9)))
            yield line("assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": command}], clock())
            yield line("user", [{"type": "tool_result", "tool_use_id": call, "content": output}], clock())
            if left > 4_000 and self.dice.random() < 0.1:
                yield line("assistant", [{"type": "text", "text": self.text.take(600)}], clock())
                yield line("user", prompt, clock())
        answer = self.dice.fill("Done. The {a} now goes through the {b}, and the {c} tests pass.")
        yield line("assistant", [{"type": "text", "text": answer}], session.end)

    def store(self, cwd: str, count: int, youngest_days: int) -> None:
        memory, index = f"{project_folder(cwd)}/memory", {}
        ages = sorted((youngest_days + self.dice.uniform(0, 300) for _ in range(count)), reverse=True)
        for age in ages:
            title = self.dice.fill("{a} {b} {c}")
            name = title.replace(" ", "-")
            name += f"-{len(index)}" if name in index else ""
            fact = self.dice.fill(f"Always {{verb}} the {title} before the {{a}} changes")
            kind = self.dice.choice(["project", "feedback", "reference", "user"])
            head = f"---\nname: {name}\ndescription: {fact}\ntype: {kind}\n---\n\n"
            why = self.dice.fill("**Why:** the {a} once failed to {verb} {number} rows of the {b} {c}.\n")
            self.write(f"{memory}/{name}.md", [head, f"{fact}.\n\n", why], self.now - age * DAY)
            index[name] = f"- [{title.capitalize()}]({name}.md) — {self.dice.fill('before you {verb} the {a}')}\n"
        if ages:
            self.write(f"{memory}/MEMORY.md", index.values(), self.now - ages[-1] * DAY)

    def user_files(self, cwd: str) -> None:
        """Knowledge outside the stores, and files that no rule names. All are old, so that age cannot save them."""
        project = project_folder(cwd)
        files = {
            "CLAUDE.md": "Run the tests before each commit.\n",
            "settings.json": json_line({"cleanupPeriodDays": 365}),
            "history.jsonl": json_line({"display": "Why is the build red?", "project": cwd}),
            "plans/split-the-ledger.md": "# Split the ledger\n\n1. Copy the table.\n2. Move the readers.\n",
            "skills/debug/SKILL.md": "---\nname: debug\ndescription: Find a failing commit\n---\n\nBisect first.\n",
            "projects/.stfolder/marker.txt": "A sync tool's marker.\n",
            f"{project}/specs/refunds.md": "# Refunds\n\nA refund never exceeds its payment.\n",
            f"{project}/evaluation.jsonl": json_line({"case": "refund twice", "passed": True}),
            f"{project}/memory_backup_2026/ledger.md": "The ledger is append-only.\n",
        }
        for path, text in files.items():
            self.write(path, [text], self.now - 90 * DAY)


def json_line(record: Record) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def project_folder(cwd: str) -> str:
    return "projects/" + re.sub("[^A-Za-z0-9]", "-", cwd)


def working_folders(count: int) -> list[str]:
    rounds = (divmod(number, len(PROJECTS)) for number in range(count))
    return [f"/home/sample/{PROJECTS[position]}{f'-{lap + 1}' if lap else ''}" for lap, position in rounds]


def build(
    folder: str | os.PathLike[str],
    *,
    megabytes: float,
    sessions: int,
    notes: int,
    seed: int = 0,
    largest_mb: float | None = None,
    now: float | None = None,
) -> None:
    """Fill a new or empty folder. `largest_mb` is the size of one outsized transcript, which counts in `megabytes`."""
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} is not an empty folder. Nothing was written.")
    if min(megabytes, sessions, notes) < 0 or not 0 <= (largest_mb or 0) <= megabytes:
        raise ValueError("Sizes and counts cannot be negative, and the largest file must fit in the total.")
    total, largest = int(megabytes * MIB), int((largest_mb or 0) * MIB) if sessions else 0
    sample = Sample(folder, seed, total, int(time.time()) if now is None else now)
    cwds = working_folders(max(4, sessions // 25, notes // 50))

    sizes = sample.dice.shares(total - largest, sessions - bool(largest))
    outsized = sessions * 2 // 3 if largest else None
    if outsized is not None:
        sizes.insert(outsized, largest)
    for number, size in enumerate(sizes):
        # Ages are spread evenly, so that even a few sessions fall on both sides of a cutoff.
        age = (number + sample.dice.random()) / sessions * OLDEST_DAYS
        session = Session(sample.dice.id(), cwds[number % len(cwds)], int(sample.now - age * DAY))
        sample.session(session, size, with_sidecars=number != outsized)

    stores = {f"/home/sample/{MEMORY_ONLY}": 365} | dict.fromkeys(cwds[::2], 0)
    for number, (cwd, youngest_days) in enumerate(stores.items()):
        sample.store(cwd, len(range(number, notes, len(stores))), youngest_days)
    sample.user_files(cwds[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write; it must be new or empty")
    parser.add_argument("--megabytes", type=float, default=20, help="the size of all sessions (default: 20)")
    parser.add_argument("--sessions", type=int, default=40, help="default: 40")
    parser.add_argument("--notes", type=int, default=30, help="default: 30")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--largest-mb", type=float, help="the size of one outsized transcript")
    parser.add_argument("--now", type=float, help="the Unix time that ages count back from (default: the present)")
    try:
        build(**vars(parser.parse_args()))
    except (ValueError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
