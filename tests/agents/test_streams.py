"""Malformed output from a CLI, here a script that prints what the test gives it."""

import json

import pytest

from caliper_opt.errors import Faulted

ANSWER = "Line\u2028two \ud800"
ENDINGS = {
    "claude-code": [{"type": "result", "result": ANSWER, "modelUsage": None}],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": ANSWER}},
        {"type": "turn.completed", "usage": None},
    ],
    "pi": [
        {"type": "message_end", "message": {"role": "assistant", "content": [None, ANSWER]}},
        {"type": "agent_end"},
    ],
}
TYPES = ("assistant", "user", "stream_event", "item.completed", "turn.failed", "message_end")
JUNK = [
    *(b"\xff\xfe", b"null", b"[1]", b"[" * 100_000, b'{"type": "result'),
    *(json.dumps({"type": t, "message": None, "item": None, "event": 3}).encode() for t in TYPES),
]


@pytest.fixture(params=ENDINGS)
def prints(rig, request):
    def install(lines, then=""):
        (rig.home / "bin").mkdir()
        (rig.home / "bin/output").write_bytes(b"\n".join(lines))
        script = f'#!/bin/sh\n[ "$1" = auth ] && exec echo key\ncat {rig.home}/bin/output\n{then}'
        for program in ("claude", "codex", "pi"):
            rig.write(f"bin/{program}", script, 0o755)
        rig.export(PATH=f"{rig.home}/bin:/usr/bin:/bin")
        return rig

    rig.name = request.param
    return install


def ending(name):
    """With the line separator raw, as JavaScript and Rust write it."""
    lines = (json.dumps(event) for event in ENDINGS[name])
    return [line.replace("\\u2028", "\u2028").encode() for line in lines]


def test_junk_and_a_huge_line_do_not_lose_the_answer(rig, prints):
    huge = json.dumps({"type": "user", "padding": "x" * 20_000_000}).encode()
    episode = prints([*JUNK, huge, *ending(rig.name)], r"printf '\377' >&2").act()
    assert (episode.answer, episode.failure) == (ANSWER, "")


def test_a_cli_that_ends_without_a_result_is_not_scored(prints):
    with pytest.raises(Faulted, match=r"status 9\. No memory") as caught:
        prints(JUNK, "echo No memory >&2; exit 9").act()
    assert caught.value.fault.kind == "transient"
