"""Adding to a hook's answer what became of a change that was cut short. The user and the agent both hear of it."""

from typing import Any

from retain.hooks import messages


def with_notices(event: str, answer: dict[str, Any], notices: list[str]) -> dict[str, Any]:
    news = [notice for notice in notices if notice not in answer.get("systemMessage", "")]
    text = "\n".join(f"retain: {notice}" for notice in news)
    for_the_user = f"{text}\n{answer.get('systemMessage', '')}".strip()
    specific = answer.get("hookSpecificOutput", {"hookEventName": event})
    for_the_agent = messages.fit(f"{text}\n{specific.get('additionalContext', '')}".strip())
    return {"systemMessage": for_the_user, "hookSpecificOutput": {**specific, "additionalContext": for_the_agent}}
