"""A suite's MCP servers, made ready for a CLI."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from caliper_opt.agents.clis.base import not_ready
from caliper_opt.agents.launching import needed_paths
from caliper_opt.errors import Faulted
from caliper_opt.records.engines import Fault
from caliper_opt.records.tasks import McpServer
from caliper_opt.redaction import clip, register_secret

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def unset_variables(server: McpServer) -> list[str]:
    text = " ".join((server.url, *server.env.values(), *server.headers.values()))
    return [name for name in _VARIABLE.findall(text) if name not in os.environ]


def expand(server: McpServer) -> McpServer:
    if unset := unset_variables(server):
        raise not_ready(f"The MCP server {server.name} needs {unset[0]}. Export it.")
    return replace(
        server,
        url=_VARIABLE.sub(_value, server.url),
        env={name: _VARIABLE.sub(_value, text) for name, text in server.env.items()},
        headers={name: _VARIABLE.sub(_value, text) for name, text in server.headers.items()},
    )


def entry(server: McpServer) -> dict[str, Any]:
    """In the form of `mcpServers`, which most clients read."""
    if server.type == "stdio":
        return {"command": server.command, "args": list(server.args), "env": dict(server.env)}
    return {"type": server.type, "url": server.url, "headers": dict(server.headers)}


def server_paths(servers: Sequence[McpServer], search_path: str) -> list[Path]:
    """A server's program and the files in its arguments, which often lie beside the suite."""
    paths = []
    for server in servers:
        if server.command and (program := shutil.which(server.command, path=search_path)):
            paths += needed_paths(Path(program), search_path)
    return [*paths, *server_scripts(servers)]


def server_scripts(servers: Iterable[McpServer]) -> list[Path]:
    words = (word for server in servers for word in (server.command, *server.args))
    return [Path(word) for word in words if word[:1] == "/" and Path(word).is_file()]


def server_failed(reason: str) -> Faulted:
    return Faulted(Fault("task", f"An MCP server did not start: {clip(reason.strip(), 400)}"))


def _value(match: re.Match[str]) -> str:
    value = os.environ[match[1]]
    register_secret(value)
    return value
