import pytest

from gca.core.schema.messages import Fault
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
        (None, "invalid_request_error", "rejected"),
        (429, "rate_limit_exceeded: Request too large for m on tokens per min (TPM): Limit 30000", "overflow"),
        (403, "misalignment_policy_violation", "policy"),
    ],
)
def test_errors_are_told_apart(status, text, kind):
    assert classify(status, {"error": {"code": text}}).kind == kind


@pytest.mark.parametrize("code", ["invalid_prompt", "cyber_policy", "bio_policy", "content_policy_violation"])
@pytest.mark.parametrize("status", [400, 403, None])
def test_a_classifiers_refusal_gives_its_category_and_message(status, code):
    error = {"code": code, "message": "It was flagged."}
    bodies = [error, {"error": error | {"type": "invalid_request_error"}}, {"type": "error", **error}]
    assert {classify(status, body) for body in bodies} == {Fault("refused", f"{code}: It was flagged.")}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, '{"error": {"code": "content_filter", "message": "Filtered."}}', "refused"),
        (400, {"error": {"type": "cyber_policy", "message": "A rate limit may follow."}}, "refused"),
        (400, {"error": {"code": "invalid_value", "message": "Unknown parameter: retention_policy."}}, "rejected"),
        (400, {"error": {"code": "invalid_value", "param": "cache_policy"}}, "rejected"),
        (500, {"error": {"message": "The content_filter service is down."}}, "broken"),
    ],
)
def test_only_an_errors_code_or_type_makes_it_a_refusal(status, body, kind):
    assert classify(status, body).kind == kind
