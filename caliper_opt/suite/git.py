"""Fetch a skill's repository into the user's cache, one folder to a commit."""

import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from caliper_opt.suite.paths import locate
from caliper_opt.suite.problems import Problem

_SECONDS = 600
# Set inside a git hook, these would point our commands at the user's own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, "caliper-opt", "git").resolve()


def check_out(repo: str, ref: str, folder: Path) -> Path:
    """`folder` is where a relative `repo` starts from."""
    from filelock import FileLock

    if repo.startswith("-") or ref.startswith("-"):
        raise Problem("`repo` and `ref` cannot start with `-`. Give a URL and a branch or commit.")
    address = _address(repo, folder)
    home = cache_folder() / hashlib.sha256(address.encode()).hexdigest()[:16]
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "lock"):
            commit = _commit(address, ref, home / "mirror")
            if not (home / commit).exists():
                with tempfile.TemporaryDirectory(dir=home) as scratch:
                    tree = Path(scratch, "tree")
                    _git(home, "clone", "--shared", "--no-checkout", "mirror", str(tree))
                    _git(tree, "-c", "core.autocrlf=false", "checkout", "--detach", commit)
                    tree.rename(home / commit)
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = getattr(error, "strerror", "it took too long")
        raise Problem(f"cannot run git in {home}: {reason}. Is git installed?") from None
    return home / commit


def _address(repo: str, folder: Path) -> str:
    if os.path.isdir(local := locate(folder, repo)):  # noqa: PTH112
        return str(local)
    return f"https://github.com/{repo}" if re.fullmatch(r"\w[\w-]*/[\w.-]+", repo) else repo


def _commit(address: str, ref: str, mirror: Path) -> str:
    """A commit that we hold needs no network; a branch or tag may have moved, so it is fetched."""
    if not mirror.exists():
        with tempfile.TemporaryDirectory(dir=mirror.parent) as scratch:
            _git(Path(scratch), "clone", "--bare", "--", address, "mirror")
            Path(scratch, "mirror").rename(mirror)
    elif not (re.fullmatch(r"[0-9a-f]{7,64}", ref) and _find(mirror, ref).startswith(ref)):
        everything = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        _git(mirror, "fetch", "--prune", "origin", *everything)
    if commit := _find(mirror, ref):
        return commit
    raise Problem(f"the repository has no branch, tag or commit `{ref}`. Mend `ref`.")


def _find(mirror: Path, ref: str) -> str:
    try:
        return _git(mirror, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except Problem:
        return ""


def _git(folder: Path, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    done = subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env=env | {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_SECONDS,
    )
    if done.returncode:
        reason = re.sub(r"//[^/@\s]*@", "//", done.stderr.partition("fatal: ")[2] or done.stderr)
        raise Problem(f"git failed: {' '.join(reason.split())} (Check `repo` and your access.)")
    return done.stdout.strip()
