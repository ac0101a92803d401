"""A skill as it was at a git revision."""

import io
import subprocess
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

from caliper_opt.errors import BadInput
from caliper_opt.records.skills import Skill
from caliper_opt.skill.loading import load_skill


def is_revision(text: str, near: Path | None) -> bool:
    """`text` is REV or REV:PATH."""
    folder = (near if near.is_dir() else near.parent) if near else Path()
    commit = f"{text.partition(':')[0]}^{{commit}}"
    try:
        return not _git(folder, "rev-parse", "--verify", "--end-of-options", commit).returncode
    except OSError:
        return False


def skill_at(revision: str, skill_file: Path, today: Skill) -> Skill:
    """Whatever is kept from the agent in today's folder is kept from it there too."""
    folder = skill_file.parent
    archive = _git(folder, "archive", "--format=tar", "--end-of-options", revision)
    with tempfile.TemporaryDirectory() as scratch:
        old = Path(scratch, folder.name)
        if not archive.returncode:
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
                tar.extractall(old, [entry for entry in tar if entry.isfile()], filter="data")
        if not (old / skill_file.name).exists():
            raise BadInput(f"{skill_file} is not in the git revision {revision}.")
        skill = load_skill(old / skill_file.name)
    given = {file.path for file in today.files}
    files = (
        file for file in skill.files if file.path in given or not (folder / file.path).exists()
    )
    return replace(skill, files=tuple(files))


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
