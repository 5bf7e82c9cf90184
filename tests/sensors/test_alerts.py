import pytest

from tests.support.artifacts import offer, releaser
from tests.support.webhook import WEBHOOK_SECRET


@pytest.mark.slow
def test_releases_refusals_and_failures_are_posted_once_without_paths_or_document_names(
    adapter_project, instance, ticker, webhook
):
    adapter_project.materialize(instance=instance)
    ticker("alerts")
    adapter_project.materialize(instance=instance, adapter={"min_improvement": 0.99})
    for path in (adapter_project.folder / "pdfs").iterdir():
        path.write_text("broken")
    adapter_project.materialize(instance=instance)

    ticker("alerts")
    ticker("alerts")

    released, refused, failed = webhook.posts
    assert "qlora_adapter v1 is released" in released
    assert "beats_base_model" in refused and "must be at least 0.99" in refused
    assert "pdf_corpus: an error" in failed
    assert not any("doc-0" in post or str(adapter_project.folder) in post for post in webhook.posts)


def test_a_post_that_failed_is_made_on_a_later_tick(project, ticker, webhook):
    for data in (b"a", b"b"):
        offer(project, {"weights": data})
    webhook.status = 500
    reason = ticker("alerts")
    assert "answered 500" in reason and WEBHOOK_SECRET not in reason

    webhook.status = 200
    ticker("alerts")
    releaser(project).roll_back()
    ticker("alerts")

    assert [post.split("\n")[0].partition(" ")[2] for post in webhook.posts] == [
        "qlora_adapter v2 is released.",
        "qlora_adapter was rolled back to v1.",
    ]


def test_the_reminder_of_unreleased_changes_repeats_at_its_interval(adapter_project, ticker, webhook):
    adapter_project.configure(automation={"overdue_hours": 0})
    for _ in range(3):
        ticker("alerts")
    assert len(webhook.posts) == 1

    adapter_project.configure(automation={"repeat_hours": 0})
    ticker("alerts")

    assert len(webhook.posts) == 2
    assert "still unreleased: qlora_adapter" in webhook.posts[1]
