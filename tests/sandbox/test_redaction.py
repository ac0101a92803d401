import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caliper_opt.redaction import clip, redact, register_secret


@pytest.mark.parametrize(
    "name", ["ANTHROPIC_API_KEY", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "my_apikey"]
)
def test_a_secret_variable_is_masked_plain_and_in_json(monkeypatch, name):
    monkeypatch.setenv(name, 'plum"pudding')
    assert redact('a plum"pudding b') == "a [redacted] b"
    assert redact(json.dumps(['plum"pudding'])) == '["[redacted]"]'


def test_other_secrets_are_masked(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2hunter2@proxy.example")
    register_secret("token-from-a-file")
    assert redact("hunter2hunter2, token-from-a-file") == "[redacted], [redacted]"


@pytest.mark.parametrize(
    "key",
    [
        "sk-ant-api03-" + "a1_-" * 9,
        "sk-" + "a1" * 24,
        "ghp_" + "a1" * 18,
        "eyJa.eyJb.c".replace(".", "x" * 12 + ".") + "y" * 12,
    ],
)
def test_a_key_is_known_by_its_shape(key):
    assert redact(f"KEY={key} and\\n{key}") == "KEY=[redacted] and\\n[redacted]"


def test_ordinary_text_is_left_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("USE_AUTH", "true")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Somebody Else")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path))
    text = (
        f"true, Somebody Else, {tmp_path}, task-management-for-busy-people, sk-learn-is-not-a-key"
    )
    assert redact(text) == text


def test_a_lone_surrogate_becomes_storable():
    assert redact("a\ud800b") == "a?b"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 3000), st.integers(0, 1000))
def test_clip_keeps_both_ends_within_the_limit(length, limit):
    text = "<" + "x" * length + ">"
    clipped = clip(text, limit)
    assert len(clipped) <= limit
    if len(text) <= limit:
        assert clipped == text
    elif limit > 40:
        assert clipped[0] + clipped[-1] == "<>"
        assert f" {length - clipped.count('x')} characters cut" in clipped


def test_a_cut_leaves_no_half_of_a_secret(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "Q" * 40)
    assert all("Q" not in clip("." * n + "Q" * 40 + "." * 300, 200) for n in range(0, 120, 10))
