"""Taking a skill's text out of what the judge reads, so that an edit cannot talk to it."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from caliper_opt.records.skills import File, Skill

HIDDEN = "[text of a skill, hidden]"
_TELLING = 20  # characters; a shorter line, such as `---`, may be anybody's
_JSON_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_NUMBERING = re.compile(r"^\s*(?:[^\s:]*[/.][^\s:]*[:-])?(?:\d+(?:\t|→|[:|-]))?")
_WRAPPER = re.compile(r"</?skill[^>]*>|^Base directory for this skill.*")


class SkillMask:
    def __init__(self, skills: Iterable[Skill]) -> None:
        files = [file for skill in skills for file in skill.files]
        self._lines = frozenset[str]().union(*map(_lines_of, files))
        self._whole = [skill_file.text.strip() for skill_file in files if _is_main(skill_file)]

    def result(self, text: str) -> str:
        """A tool's result, without each run of lines that it shares with a skill."""
        if text.lstrip().startswith(("{", "[")):
            text = _JSON_STRING.sub(self._json_string, text)
        runs = groupby(text.splitlines(keepends=True), self._is_skill_line)
        return "".join(_hide(run) if is_skill else "".join(run) for is_skill, run in runs)

    def product(self, text: str) -> str:
        """What the agent wrote may rightly repeat a skill's template, but not a whole SKILL.md."""
        for whole in self._whole:
            text = text.replace(whole, HIDDEN)
        return text

    def _json_string(self, quoted: re.Match[str]) -> str:
        try:
            text = json.loads(quoted[0])
        except ValueError:
            return quoted[0]
        masked = self.result(text)
        return quoted[0] if masked == text else json.dumps(masked)

    def _is_skill_line(self, line: str) -> bool:
        forms = (line, _NUMBERING.sub("", line))
        return any(form.strip() in self._lines for form in forms) or bool(_WRAPPER.match(line))


def _hide(run: Iterable[str]) -> str:
    text = "".join(run)
    return f"{HIDDEN}\n" if len(text.strip()) >= _TELLING else text


def _is_main(file: File) -> bool:
    return file.path.lower() == "skill.md" and len(file.data) >= _TELLING


@lru_cache(maxsize=256)
def _lines_of(file: File) -> frozenset[str]:
    text = "" if b"\0" in file.data else file.data.decode("utf-8-sig", errors="replace")
    return frozenset(line.strip() for line in text.splitlines())
