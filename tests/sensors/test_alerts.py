from tests.support.artifacts import offer, releaser
from tests.support.webhook import WEBHOOK_SECRET


def test_releases_refusals_and_failures_are_posted_once_without_paths_or_document_names(
    mill, instance, ticker, webhook
):
    mill.build(instance=instance)
    ticker("alerts")
    mill.project.materialize(instance=instance, tokenizer={"max_tokens_per_word": 1})
    for path in mill.pdfs.iterdir():
        path.write_text("broken")
    mill.project.materialize(instance=instance)

    ticker("alerts")
    ticker("alerts")

    released, refused, failed = webhook.posts
    assert "tokenizer_json v1 is released" in released
    assert "few_tokens_per_word" in refused and "must be at most 1" in refused
    assert "pdf_corpus: an error" in failed
    assert not any("alpha" in post or str(mill.project.folder) in post for post in webhook.posts)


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


def test_the_reminder_of_unreleased_changes_repeats_at_its_interval(mill, ticker, webhook):
    mill.project.configure(automation={"overdue_hours": 0})
    for _ in range(3):
        ticker("alerts")
    assert len(webhook.posts) == 1

    mill.project.configure(automation={"repeat_hours": 0})
    ticker("alerts")

    assert len(webhook.posts) == 2
    assert "still unreleased: tokenizer_json" in webhook.posts[1]
