"""Claude Code: its login, command line and configuration."""

import getpass
import json
import math
import os
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from caliper_opt.agents.clis import mcp
from caliper_opt.agents.clis.base import Cli, Job, Launch, Login, not_ready
from caliper_opt.agents.clis.claude_code_stream import ClaudeCodeStream
from caliper_opt.agents.clis.configs import json_lines, read_json, without
from caliper_opt.agents.clis.customizations import copy_in, holds_skill
from caliper_opt.agents.clis.logins import Token, borrow
from caliper_opt.agents.common import put, replay
from caliper_opt.agents.launching import passed_variables, variables
from caliper_opt.models.base import DEFAULT_CLAUDE
from caliper_opt.models.wire import claude_turns
from caliper_opt.records.engines import Engine
from caliper_opt.sandbox.base import Box

_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
# Left out are those that act on an account or outlive the trial, such as scheduled tasks.
_TOOLS = "Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,Skill,TodoWrite,WebFetch,WebSearch,Write"
_INSTRUCTIONS = (
    "CLAUDE.md",
    *(f"{f}/**/*" for f in ("agents", "commands", "output-styles", "rules")),
)
_ONE_TRY = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
}
_TIMERS = ("API_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS", "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS")


class ClaudeCode(Cli):
    program = "claude"
    package = "@anthropic-ai/claude-code"
    folder = ".claude"
    folder_variable = "CLAUDE_CONFIG_DIR"
    invocation = "/"
    speaks_sse = True

    def default_model(self) -> str:
        return DEFAULT_CLAUDE

    def login(self, engine: Engine, renew: bool) -> Login:
        if keys := variables(_KEYS):
            return Login(dict([next(iter(keys.items()))]))
        if any(name.startswith("CLAUDE_CODE_USE_") for name in passed_variables()):
            return Login()  # a cloud provider, whose credentials the user passes
        return borrow(self._token, self._renew if renew else None, self.user_folder())

    def prepare(self, job: Job, login: Login, box: Box) -> Launch:
        folder = f"{box.home}/{self.folder}"
        launch = Launch(["--print", "--verbose", "--model", job.engine.model])
        launch.arguments += ["--output-format", "stream-json", "--include-partial-messages"]
        launch.env = {**_ONE_TRY, **dict.fromkeys(_TIMERS, str(job.silence_ms))}
        launch.env |= variables(("ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"))
        if not box.isolated:  # it would read the settings and skills of every folder above
            launch.arguments += ["--setting-sources", "user"]
            launch.env["CLAUDE_CODE_TMPDIR"] = f"{folder}/tmp"
        if job.history:
            put(box, f"{folder}/history-in.jsonl", json_lines(_session(job, box.work)))
            launch.arguments += ["--resume", f"{folder}/history-in.jsonl"]
        launch.arguments += ["--no-session-persistence", "--strict-mcp-config"]
        if job.system is None:
            self._equip(job, launch, box)
        else:
            put(box, f"{folder}/system.md", job.system)
            launch.arguments += ["--system-prompt-file", f"{folder}/system.md"]
            launch.arguments += ["--disable-slash-commands", "--tools", ""]
            launch.env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"  # else `@path` reads a file
        return launch

    def stream(self, job: Job, box: Box) -> ClaudeCodeStream:
        return ClaudeCodeStream(job.engine, job.skills, [server.name for server in job.mcp])

    def _equip(self, job: Job, launch: Launch, box: Box) -> None:
        folder = f"{box.home}/{self.folder}"
        servers = {server.name: mcp.entry(server) for server in job.mcp}
        if job.customized:
            self._customize(job, launch, box)
        if job.accounts:
            beside = self.user_folder() if os.environ.get(self.folder_variable) else Path.home()
            servers = read_json(beside / ".claude.json").get("mcpServers", {}) | servers
        put(box, f"{folder}/mcp.json", json.dumps({"mcpServers": servers}))
        launch.arguments += ["--mcp-config", f"{folder}/mcp.json", "--tools", _TOOLS]
        if os.geteuid() != 0:
            launch.arguments.append("--dangerously-skip-permissions")
        else:  # it refuses that flag to root, so each tool is allowed by name
            allowed = ",".join([_TOOLS, *(f"mcp__{name}" for name in servers)])
            launch.arguments += ["--permission-mode", "dontAsk", "--allowedTools", allowed]

    def _customize(self, job: Job, launch: Launch, box: Box) -> None:
        own, folder = self.user_folder(), f"{box.home}/{self.folder}"
        copy_in(box, own, folder, _INSTRUCTIONS, excluded=job.skills)
        settings = read_json(own / "settings.json")
        kept = without(settings, ("env", "apiKeyHelper", "enabledPlugins", "sandbox"))
        kept |= {} if job.accounts else {"disableAllHooks": True}
        put(box, f"{folder}/settings.json", json.dumps(kept))
        installed = read_json(own / "plugins/installed_plugins.json").get("plugins", {})
        for name, enabled in settings.get("enabledPlugins", {}).items():
            match installed.get(name):
                case [{"installPath": str(path)}, *_] if enabled and Path(path).is_dir():
                    if not holds_skill(Path(path, "skills"), job.skills):
                        launch.arguments += ["--plugin-dir", path]
                        launch.reveal.append(Path(path))

    def _token(self) -> Token:
        match _keychain() or read_json(self.user_folder() / ".credentials.json"):
            case {"claudeAiOauth": {"accessToken": str(value), **rest}} if value:
                stamp = rest.get("expiresAt")
                expires = stamp / 1000 if isinstance(stamp, int | float) else math.inf
                return Token(value, expires, Login({"CLAUDE_CODE_OAUTH_TOKEN": value}))
        raise not_ready("It is not logged in. Run: claude auth login")

    def _renew(self) -> None:
        """It renews a token only on the way to a request, so make the smallest one."""
        quiet = ("--safe-mode", "--strict-mcp-config", "--no-session-persistence")
        self.run_as_user("--print", *quiet, "--model", "haiku", "--tools", "", stdin="Say OK.")


def _keychain() -> object:
    if sys.platform == "darwin":
        item = ("-s", "Claude Code-credentials", "-a", getpass.getuser(), "-w")
        with suppress(subprocess.SubprocessError, ValueError):
            argv = ["/usr/bin/security", "find-generic-password", *item]
            return json.loads(subprocess.run(argv, capture_output=True, timeout=60).stdout)
    return None


def _session(job: Job, work: str) -> Iterator[dict[str, Any]]:
    shared = {
        "sessionId": str(uuid.uuid4()),
        "cwd": work,
        "timestamp": datetime.now(UTC).isoformat(),
    }
    parent = None
    for message in claude_turns(replay(job.history, "Bash")):
        own, role = str(uuid.uuid4()), message["role"]
        if role == "assistant":
            message |= {"id": f"msg_{own}", "type": "message", "model": job.engine.model}
        yield {"type": role, "uuid": own, "parentUuid": parent, "message": message, **shared}
        parent = own
