"""Which agent a command is about, and which others there are."""

from retain.cli.ui.page import Page
from retain.sessions import agent_folder
from retain.sessions.agent_folder import AgentFolder


def mention_others(page: Page, folder: AgentFolder) -> None:
    for sentence in agent_folder.about_other_agents(folder):
        page.gap()
        page.say(sentence)


def as_json(folder: AgentFolder) -> dict[str, object]:
    return {"agent": folder.agent.name, "other_agents": [agent.name for agent in agent_folder.other_agents(folder)]}
