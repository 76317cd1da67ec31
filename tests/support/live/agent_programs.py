"""The five real programs: where npm puts each, how it is pointed at the scripted model, and what its tools are."""

import json

from live.steps import Call, Read, Say, Shell, Write

# Each session has a network namespace to itself, so the port is always free.
MODEL_PORT = 8471
MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}"
KEY = "made-up"
PROMPT = "Do the task."


class Program:
    """One agent program. `name` is attest's name for it, and `command` what a user types."""

    name = command = None
    # A pattern for its executable, under node_modules.
    executable = None
    # What follows the command, for one task with no terminal and no questions.
    headless = ()
    # What its environment and its home hold, so that it asks the scripted model and calls nobody else.
    variables = {}
    home_files = {}
    subagent_ending = Say("The side job is done.")

    def in_own_tools(self, step, directory):
        """Returns a step as the `Say` or `Call` that does it in this program."""
        match step:
            case Shell(command):
                return self.shell(command)
            case Read(path):
                return self.read(str(directory / path))
            case Write(path, text):
                return self.write(str(directory / path), text)
        return step


class ClaudeCode(Program):
    name, command = "claude-code", "claude"
    executable = "@anthropic-ai/claude-code-linux-*/claude"
    headless = ("-p", PROMPT, "--permission-mode", "acceptEdits", "--allowedTools", "Bash,Agent,Read")
    variables = {
        "ANTHROPIC_BASE_URL": MODEL_URL,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
    }

    def shell(self, command):
        return Call("Bash", {"command": command})

    def read(self, path):
        return Call("Read", {"file_path": path})

    def write(self, path, text):
        return Call("Write", {"file_path": path, "content": text})

    def start_subagent(self, task):
        arguments = {"description": "side job", "prompt": task, "subagent_type": "general-purpose"}
        return [Call("Agent", arguments | {"run_in_background": False})]


class Codex(Program):
    name = command = "codex"
    executable = "@openai/codex/bin/codex.js"
    headless = ("exec", "--sandbox", "workspace-write", PROMPT)
    variables = {"SCRIPTED_KEY": KEY}
    # The model's name picks the tools. This one calls them directly, and not from a script.
    home_files = {
        ".codex/config.toml": f"""
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
features.multi_agent_v2 = true
analytics.enabled = false
feedback.enabled = false
model_providers.scripted = {{name = "scripted", base_url = "{MODEL_URL}/v1", env_key = "SCRIPTED_KEY"}}
"""
    }

    def shell(self, command):
        # A login shell would reset PATH. A command that outlasts the yield would be left running.
        return Call("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})

    def read(self, path):
        return self.shell(f"cat {path}")

    def write(self, path, text):
        added = [f"+{line}" for line in text.splitlines()]
        return Call("apply_patch", "\n".join(["*** Begin Patch", f"*** Add File: {path}", *added, "*** End Patch"]))

    def start_subagent(self, task):
        return [
            Call("spawn_agent", {"task_name": "side", "message": task, "fork_turns": "none"}, "collaboration"),
            Call("wait_agent", {"timeout_ms": 300_000}, "collaboration"),
        ]


class Gemini(Program):
    name = command = "gemini"
    executable = "@google/gemini-cli/bundle/gemini.js"
    headless = ("--yolo", "--model", "gemini-2.5-pro", "-p", PROMPT)
    variables = {"GOOGLE_GEMINI_BASE_URL": MODEL_URL, "GEMINI_API_KEY": KEY, "GEMINI_CLI_NO_RELAUNCH": "true"}
    home_files = {
        ".gemini/settings.json": json.dumps(
            {
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                "privacy": {"usageStatisticsEnabled": False},
                "security": {"auth": {"selectedType": "gemini-api-key"}},
            }
        )
    }
    subagent_ending = Call("complete_task", {"result": {"response": "The side job is done."}})

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def read(self, path):
        return Call("read_file", {"file_path": path})

    def write(self, path, text):
        return Call("write_file", {"file_path": path, "content": text})

    def start_subagent(self, task):
        return [Call("invoke_agent", {"agent_name": "generalist", "prompt": task})]


class Copilot(Program):
    name = command = "copilot"
    executable = "@github/copilot-linux-*/copilot"
    headless = ("--allow-all-tools", "-p", PROMPT)
    variables = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": MODEL_URL,
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "claude-sonnet-4.5",
    }

    def shell(self, command):
        return Call("bash", {"command": command, "description": "a step", "initial_wait": 300})

    def read(self, path):
        return Call("view", {"path": path})

    def write(self, path, text):
        return Call("create", {"path": path, "file_text": text})

    def start_subagent(self, task):
        arguments = {"name": "side", "description": "side job", "prompt": task, "agent_type": "general-purpose"}
        return [Call("task", arguments | {"mode": "sync"})]


class Opencode(Program):
    name = command = "opencode"
    executable = "opencode-linux-*/bin/opencode"
    headless = ("run", PROMPT)
    variables = {
        f"OPENCODE_DISABLE_{feature}": "1"
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    }
    # Before it loads a plugin it tries to install a package, and would try again for a minute.
    variables["npm_config_offline"] = "true"
    home_files = {
        ".config/opencode/opencode.json": json.dumps(
            {
                "model": "anthropic/claude-sonnet-4-5",
                "provider": {"anthropic": {"options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": KEY}}},
                "share": "disabled",
            }
        )
    }

    def shell(self, command):
        return Call("bash", {"command": command, "description": "a step"})

    def read(self, path):
        return Call("read", {"filePath": path})

    def write(self, path, text):
        return Call("write", {"filePath": path, "content": text})

    def start_subagent(self, task):
        return [Call("task", {"description": "side job", "prompt": task, "subagent_type": "general"})]


PROGRAMS = {program.name: program for program in (ClaudeCode(), Codex(), Gemini(), Copilot(), Opencode())}
