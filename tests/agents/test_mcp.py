"""The MCP server, with the official SDK's client over standard input and output."""

import asyncio
import os
import sys

from hooked_agent import Agent
from mcp import Client, StdioServerParameters
from project import CONTRACT


def talk(project, conversation):
    async def connect():
        command = {"command": sys.executable, "args": ["-m", "attest", "mcp"]}
        async with Client(StdioServerParameters(**command, cwd=project.path, env=dict(os.environ))) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            await conversation(client, call)

    asyncio.run(connect())


def test_an_agent_sees_checks_and_reports_and_can_do_no_more(project):
    project.write("tests.sh", "echo noise on stdout; test ! -e ../fail")

    async def conversation(client, call):
        tools = {tool.name: set(tool.input_schema["properties"]) for tool in (await client.list_tools()).tools}
        assert tools == {
            **{name: set() for name in ("get_contract", "get_status", "run_checks")},
            "record_self_report": {"type", "facts", "claim", "refutes"},
            "report_blocker": {"reason"},
        }
        project.write("attest.yaml", CONTRACT.replace("sh tests.sh", "sh -c true"))
        assert (await call("get_contract"))["contract"] == CONTRACT
        await call("record_self_report", type="test_exit_code", facts={"exit_code": 0}, signer="admin")
        status = await call("get_status")
        assert status["claims"][0]["missing"] == ["test_exit_code"] and "by agent" in str(status["problems"])
        assert "cannot name a type" in await call("record_self_report", type="two words", facts={})
        await call("report_blocker", reason="the database is down")
        assert (await call("get_status"))["status"] == "BLOCKED"
        assert (await call("run_checks"))["verified"]
        project.fail_tests()
        failed = await call("run_checks")
        assert not failed["verified"] and "> noise on stdout" in failed["output"]

    talk(project, conversation)


def test_a_blocker_reaches_the_hooks_run(project):
    agent = Agent(project)
    project.fail_tests()
    agent.edit()

    async def conversation(_, call):
        assert (await call("get_contract"))["run"] == agent.run()["run"]
        await call("report_blocker", reason="down")

    talk(project, conversation)
    assert "decision" not in agent.send("stop")
