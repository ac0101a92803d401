"""The keys of a YAML suite. `python -m caliper_opt.suite.schema` prints its JSON Schema."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from caliper_opt.suite.shapes import Shape, either

# An editor reads `007` or `no` as a number or a boolean; we read the text.
Text = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Cell = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean", "null"]})]


class ShellCall(Shape):
    run: Text
    output: Text = ""


class TurnSpec(Shape):
    """One turn of an earlier conversation: either `user` or `assistant`."""

    user: Text | None = None
    assistant: Text | None = None
    shell: list[ShellCall] = Field([], description="Commands that the assistant ran.")


class TaskSpec(Shape):
    """A prompt and its checks. It needs one of `expect`, `assert` and `activates`."""

    name: Text = Field(description="Unique in the suite.")
    prompt: Text = Field(description="What the agent is asked.")
    id: Text = Field("", description="Ignored, as in Caliper.")
    expect: Annotated[Text | list[Text], either(str, list)] = Field(
        [], description="A criterion for the judge, or several."
    )
    assert_: Text | None = Field(
        None, alias="assert", description="Python that raises on a failure, or a .py file."
    )
    assert_script: Text | None = Field(None, description="Another name for `assert`.")
    activates: list[Text] | None = Field(None, description="Exactly the skills that should load.")
    setup: Text = Field("", description="Shell, run in the work folder before the agent.")
    cleanup: Text = Field("", description="Shell, run after the checks.")
    files: Annotated[list[Text] | dict[str, Cell], either(list, dict)] = Field(
        [], description="Files and folders to copy to the work folder, or names with their text."
    )
    history: Annotated[Text | list[TurnSpec], either(str, list)] = Field(
        [], description="The conversation before the prompt, or a YAML file that holds it."
    )
    timeout: float | None = Field(None, gt=0, description="Seconds for the agent.")
    holdout: bool = Field(False, description="Keep it from the proposer and the search.")
    drafted: bool = Field(False, description="A model wrote it: its code needs the sandbox.")
    cases: Annotated[Text | list[dict[str, Cell]], either(str, list)] | None = Field(
        None, description="Rows, or a CSV file. Each row makes a task, with {{column}} filled in."
    )


class GitSource(Shape):
    repo: Text = Field(description="A URL, a local path, or owner/name on GitHub.")
    ref: Text = Field("HEAD", description="A branch, tag or commit.")
    path: Text = Field("SKILL.md", description="The skill, inside the repository.")


class EngineSpec(Shape):
    backend: Text = ""
    model: Text = ""


class SkillSpec(EngineSpec):
    path: Text = ""


class SandboxSpec(Shape):
    forbidden_files: list[Text] = Field(
        default=[], description="Regexes of paths that fail the trial."
    )
    extra_path: list[Text] = Field(
        default=[], description="Folders to put first on the agent's PATH."
    )


class ServerSpec(Shape):
    type: Literal["stdio", "http", "sse"] = "stdio"
    command: Text = ""
    args: list[Text] = Field([])
    env: dict[str, Text] = Field({})
    url: Text = ""
    headers: dict[str, Text] = Field({})


class SuiteSpec(Shape):
    """A caliper-opt suite. Keys that start with `x-` or `_` are free, for notes and anchors."""

    tasks: list[TaskSpec] = Field(min_length=1)
    skills: list[Annotated[Text | GitSource, either(str, dict)]] | None = Field(
        None, description="The skills to install. By default, the one beside the suite."
    )
    skill: Annotated[Text | SkillSpec, either(str, dict)] | None = Field(
        None, description="One skill, as Caliper named it before 0.10."
    )
    judge: EngineSpec = Field(EngineSpec(), description="The default judge.")
    tools: bool = Field(True, description="False if the agent needs no tools, only an answer.")
    sandbox: SandboxSpec = SandboxSpec()
    mcp: dict[str, ServerSpec] = Field({}, description="MCP servers, by name.")
    user_customizations: bool = Field(
        False, description="Give the agent your own skills, settings and connectors."
    )


def json_schema() -> dict[str, Any]:
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return draft | SuiteSpec.model_json_schema() | {"title": "caliper-opt suite"}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
