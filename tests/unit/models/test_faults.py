import pytest

from gca.models.faults import classify


@pytest.mark.parametrize(
    ("status", "text", "kind"),
    [
        (429, "enforced_spend_limit_reached", "billing"),
        (429, "insufficient_quota", "billing"),
        (400, "You have reached your specified API usage limits", "billing"),
        (400, "Your credit balance is too low", "billing"),
        (402, "", "billing"),
        (403, "", "key"),
        (429, "Too many tokens; maximum context length is 5", "busy"),
        (400, "Too many tokens, please wait before trying again", "busy"),
        (413, "", "overflow"),
        (None, "context_length_exceeded", "overflow"),
        (None, "server_error", "broken"),
        (408, "", "broken"),
        (422, "", "rejected"),
        (None, "invalid_prompt", "rejected"),
        (429, "rate_limit_exceeded: Request too large for m on tokens per min (TPM): Limit 30000", "overflow"),
        (403, "misalignment_policy_violation", "policy"),
    ],
)
def test_errors_are_told_apart(status, text, kind):
    assert classify(status, {"error": {"code": text}}).kind == kind
