"""Generated transcripts with the proportions of real ones, for the benchmarks of search.

In public transcripts, what was said is 3% of the bytes, the input of tools 5% and their output 22%. The rest is
duplicates and bookkeeping. A record has about 3 kB, and an identifier with humps is about one word in twenty.
"""

import itertools
import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sample import DAY, PROJECTS, Dice

_SYLLABLES = [start + vowel + end for start in "bcdfglmnprstv" for vowel in "aeiou" for end in ("", "n", "r", "t")]
_WORDS = 60_000
# A file keeps to a few words. These are set so that the index is at least as large a share as with real transcripts.
_TOPICS, _TOPIC_WORDS, _TOPIC_LINES = 2000, 30, 200
_AT_HAND, _ROUNDS_ON_A_SUBJECT = 200_000, 50
# The mean length of each part of one round, in characters.
_SAID, _INPUT, _OUTPUT, _BOOKKEEPING = 340, 560, 2150, 3300

Record = dict[str, Any]


class Language:
    """Words whose frequencies follow Zipf's law, as lines of prose and of code."""

    def __init__(self, dice: Dice) -> None:
        self._dice = dice
        made = ("".join(dice.choices(_SYLLABLES, k=dice.choice((1, 2, 2, 3)))) for _ in range(2 * _WORDS))
        self.words = list(dict.fromkeys(made))[:_WORDS]
        self._weights = list(itertools.accumulate(1 / (rank + 3) ** 1.15 for rank in range(len(self.words))))
        self._prose = " ".join(word for _ in range(_TOPICS) for word in dice.choices(self._some(200), k=300))
        self.phrase = " ".join(self._prose.split(maxsplit=5003)[5000:5003])
        topics = (self._some(_TOPIC_WORDS) for _ in range(_TOPICS))
        self._code = "\n".join(self._line_of_code(topic) for topic in topics for _ in range(_TOPIC_LINES))
        self.change_subject()

    def prose(self, mean: int) -> str:
        return self._slice(self._prose, mean)

    def code(self, mean: int) -> str:
        """With an id that no other text has, so that the vocabulary keeps growing."""
        return f"{self._slice(self._at_hand, mean)} {self._dice.hex(12)}"

    def change_subject(self) -> None:
        """Work keeps to a few files for a while, and reads them again and again."""
        start = self._dice.randrange(len(self._code) - _AT_HAND)
        self._at_hand = self._code[start : start + _AT_HAND]

    def _some(self, count: int) -> list[str]:
        return self._dice.choices(self.words, cum_weights=self._weights, k=count)

    def _line_of_code(self, topic: list[str]) -> str:
        a, b, c, d, e, f = self._dice.choices(topic, k=6)
        number = self._dice.randrange(900)
        return self._dice.choice(
            [
                f"{number:6}→        {a} = self.{b}_{c}({d}, {e})",
                f"{number:6}→    const {a} = {b}{c.title()}({d});",
                f"src/{a}/{b}.py:{number}: {c} {d} {e}",
                f"    # {a} {b} {c} {d} {e} {f}",
            ]
        )

    def _slice(self, pool: str, mean: int) -> str:
        length = min(int(self._dice.lognormvariate(-0.72, 1.2) * mean) + 1, 60_000)
        start = pool.find(" ", self._dice.randrange(len(pool) - length)) + 1
        return pool[start : start + length]


def build(claude_dir: Path, megabytes: int, sessions: int, seed: int = 0) -> Language:
    dice = Dice(seed)
    language = Language(dice)
    for size in dice.shares(megabytes * 1e6, sessions):
        project = dice.choice(PROJECTS)
        folder = claude_dir / "projects" / f"-work-{project}"
        folder.mkdir(parents=True, exist_ok=True)
        id = dice.id()
        with (folder / f"{id}.jsonl").open("wb") as file:
            for record in _records(dice, language, id, f"/work/{project}"):
                file.write(json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n")
                if file.tell() >= size:
                    break
    return language


def _records(dice: Dice, language: Language, id: str, cwd: str) -> Iterator[Record]:
    at = datetime.fromtimestamp(time.time() - dice.uniform(20, 400) * DAY, UTC).isoformat()
    common = {"isSidechain": False, "cwd": cwd, "sessionId": id, "version": "2.1.0", "gitBranch": "main"}

    def turn(role: str, content: object, **more: object) -> Record:
        ids = {"parentUuid": dice.id(), "uuid": dice.id(), "timestamp": at}
        return {**common, **ids, "type": role, "message": {"role": role, "content": content}, **more}

    for number in itertools.count():
        if number % _ROUNDS_ON_A_SUBJECT == 0:
            language.change_subject()
        if number % 7 == 0:
            yield turn("user", language.prose(_SAID * 2))
        if number % 2 == 0:
            yield turn("assistant", [{"type": "text", "text": language.prose(_SAID * 3 // 2)}])
        given = {"command": language.code(_INPUT // 3)}
        if number % 2:
            path = f"{cwd}/{dice.choice(language.words)}.py"
            given = {"file_path": path, "old_string": language.code(_INPUT // 2), "new_string": language.code(_INPUT)}
        call = {"type": "tool_use", "id": f"toolu_{dice.hex(24)}", "name": "Edit" if number % 2 else "Bash"}
        yield turn("assistant", [call | {"input": given}])
        output = language.code(_OUTPUT)
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
        yield turn("user", [result], toolUseResult={"stdout": output, "originalFile": language.code(_BOOKKEEPING)})
