import random
import shutil
import subprocess

import pytest

from caliper_opt.errors import InvalidEdit
from caliper_opt.records.skills import Edit, File, Skill
from caliper_opt.skill.diffs import unified_diff
from caliper_opt.skill.edits import apply_edits
from caliper_opt.skill.loading import skill_from_text

PIECES = ["a", "b", "é", "語", "😀", " ", "\t", "\n", "\n", "\r\n", "\u2028", "\\1", "---"]


def edited(text, old, new):
    return apply_edits(skill_from_text(text), [Edit(old, new)]).text


def noise(dice, most=12):
    return "".join(dice.choices(PIECES, k=dice.randrange(most)))


@pytest.mark.parametrize(
    ("text", "old", "new", "result"),
    [
        ("a\n", "", "b", "a\nb"),
        ("a\n", "", "b\n", "a\nb\n"),
        ("a", "", "b\n", "a\nb\n"),
        ("a", "", "\nb", "a\nb"),
        ("a\r\nb", "", "c\n", "a\r\nb\r\nc\r\n"),
        ("a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\rb\rc\r", "a\nb", "x\ny", "x\ry\rc\r"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\nb\r\nc\n", "b", "x\ny", "a\nx\r\ny\r\nc\n"),
        ("\ufeffa\n", "\ufeffa", "b", "\ufeffb\n"),
        ("\ufeffa\n", "a", "\ufeffb", "\ufeffb\n"),
    ],
)
def test_line_ends_and_the_byte_order_mark_survive(text, old, new, result):
    assert edited(text, old, new) == result


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [("b", "", "not in the file"), ("aa", "", "more than once"), ("", "\ud800", "UTF-8")],
)
def test_an_edit_that_does_not_apply_exactly_once_is_invalid(old, new, problem):
    with pytest.raises(InvalidEdit, match=problem):
        edited("aaa", old, new)


def test_only_the_named_bytes_change():
    dice = random.Random(1)
    for _ in range(2000):
        before, after = dice.choice(["", "\ufeff"]) + noise(dice), noise(dice)
        old, new = f"<{noise(dice)}>", f"[{noise(dice)}]"
        result = edited(before + old + after, old.replace("\r\n", "\n"), new)
        assert result.startswith(before) and result.endswith(after)
        assert result[len(before) : len(result) - len(after)].replace("\r", "") == new.replace(
            "\r", ""
        )


def test_a_crlf_file_is_edited_like_its_lf_twin():
    dice = random.Random(2)
    for _ in range(2000):
        text, new = (noise(dice, 30).replace("\r", "") + "\n" for _ in range(2))
        start = dice.randrange(len(text))
        old = text[start : start + dice.randrange(6)]
        crlf = text.replace("\n", "\r\n")
        if old and sum(text.startswith(old, at) for at in range(len(text))) > 1:
            with pytest.raises(InvalidEdit):
                edited(crlf, old, new)
        else:
            expected = text.replace(old, new) if old else text + new
            assert edited(text, old, new) == expected
            assert edited(crlf, old, new) == expected.replace("\n", "\r\n")


def test_edits_build_on_each_other_and_leave_other_files_alone():
    image = File("logo.png", b"\xff\0")
    skill = Skill("s", (File("SKILL.md", b"a\n"), File("run.sh", b"x\n", True), image))
    result = apply_edits(skill, [Edit("a", "b"), Edit("x", "y", file="./run.sh"), Edit("b", "c")])
    assert result.files == (File("SKILL.md", b"c\n"), File("run.sh", b"y\n", True), image)
    with pytest.raises(InvalidEdit, match="no file"):
        apply_edits(skill, [Edit("", "x", file="../other.md")])


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_applies_our_diff(tmp_path):
    dice = random.Random(3)
    a, b = (
        Skill("s", tuple(File(f"{n}.md", f"x{noise(dice, 60)}".encode()) for n in names))
        for names in (range(40), range(1, 41))
    )
    for file in a.files:
        (tmp_path / file.path).write_bytes(file.data)
    subprocess.run(["git", "apply"], input=unified_diff(a, b).encode(), cwd=tmp_path, check=True)
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {f.path: f.data for f in b.files}
