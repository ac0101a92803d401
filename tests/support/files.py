"""Lay out a user's files."""

from textwrap import dedent


def skill_text(name="demo", body="Do the job.\n"):
    return f"---\nname: {name}\ndescription: Does the job.\n---\n\n{body}"


def suite_text(head="", **keys):
    lines = "".join(f"    {key}: {value}\n" for key, value in keys.items())
    return f"{head}\ntasks:\n  - name: one\n    prompt: Say hi\n    expect: It greets\n{lines}"


def lay_out(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return root / next(iter(files))
