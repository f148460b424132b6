"""What the user typed into a tool's result: words on rejecting the call, and answers to a question."""

import re

from retain.agents.claude.records import Result

_REFUSALS = ("The user doesn't want to", "The user rejected", "User rejected", "Permission for this")
_SAID = "the user said:"
_SAID_WITHIN = 600  # characters from the start
# What the client adds after the user's words.
_AFTERWORD = "\n\nNote: The user's next message may contain"
_ANSWERED = ("User has answered your question", "Your questions have been answered")
# The answer in `"Which one?"="The first", ` or in `"Why?"="Speed". You can now continue`.
_ANSWER = re.compile(r'"="(.{0,10000}?)"(?=, "|\. You can now| user notes:| selected preview:|\.?\s*\Z)', re.DOTALL)


def is_refusal(output: str) -> bool:
    return output.startswith((*_REFUSALS, "Permission to use"))


def split(output: str, result: object) -> tuple[str, str]:
    """The client's part of an output, and the user's. `result` is the record's `toolUseResult`."""
    if output.startswith(_REFUSALS) and (said := output.find(_SAID, 0, _SAID_WITHIN)) >= 0:
        words = output[said + len(_SAID) :].partition(_AFTERWORD)[0]
        return "The user rejected this call.", words.strip()
    answers = _recorded_answers(result)
    if not answers and output.startswith(_ANSWERED):
        answers = _ANSWER.findall(output)
    return ("", "\n".join(answers)) if answers else (output, "")


def _recorded_answers(result: object) -> list[str]:
    if not isinstance(result, Result) or not isinstance(result.answers, dict):
        return []
    texts = []
    for answer in result.answers.values():
        texts += answer if isinstance(answer, list) else [answer]
    remarks = result.annotations.values() if isinstance(result.annotations, dict) else []
    texts += [remark.get("notes") for remark in remarks if isinstance(remark, dict)]
    return list(dict.fromkeys(text for text in texts if isinstance(text, str) and text))
