import pytest

from caliper_opt.models.faults import provider_error, retry_after


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (429, "Rate limit reached. Add a card at /account/billing.", "throttled"),
        (429, "rate_limit_error enforced_spend_limit_reached", "fatal"),
        (402, "Insufficient credits", "fatal"),
        (404, "model: no-such-model", "fatal"),
        (400, "invalid_prompt: flagged", "task"),
        (408, "Timeout", "transient"),
        (502, "<html>Bad gateway</html>", "transient"),
        (None, "ConnectError: refused", "transient"),
    ],
)
def test_kind(status, text, kind):
    assert provider_error("m", status, text).fault.kind == kind


@pytest.mark.parametrize("value", ["", "soon", "-5", "nan", "1e999"])
def test_a_senseless_retry_after_is_ignored(value):
    assert retry_after({"retry-after": value}) is None
