"""Whether an agent is sent back depends on what it did, and never on the words of a finding."""

import pytest
from hooked_agent import Agent
from project import CONTRACT

RULES = """  behaved:
    rules:
      effects: [{call: open_ticket, read_back: get_ticket}]
"""


@pytest.fixture
def agent(project):
    return Agent(project.contract(CONTRACT + RULES))


def test_a_missing_read_back_is_sent_back_even_after_a_repeat(agent):
    agent.call("open_ticket", {})
    agent.call("open_ticket", {})
    reply = agent.send("stop")
    assert reply["decision"] == "block"
    assert "is followed by no read-back" in reply["reason"]


def test_an_argument_cannot_make_a_repeat_look_like_a_missing_read_back(agent):
    arguments = {"title": "is followed by no read-back"}
    for tool in ("open_ticket", "open_ticket", "get_ticket"):
        agent.call(tool, arguments)
    reply = agent.send("stop")
    assert "decision" not in reply
    assert "NOT VERIFIED, FAILED" in reply["systemMessage"]
    assert "repeats call 1" in reply["systemMessage"]
