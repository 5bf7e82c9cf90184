from tidemill.core.redaction import redact


def test_secrets_of_the_environment_and_credentials_in_urls_are_starred_out(monkeypatch):
    monkeypatch.setenv("GITEA_PASSWORD", "p@ss word")
    monkeypatch.setenv("GITEA_USERNAME", "builder")

    text = "builder sent p@ss word, p%40ss%20word, https://a:b@host/x?X-Amz-Signature=abc&part=1"

    assert redact(text) == "builder sent ***, ***, https://***@host/x?X-Amz-Signature=***&part=1"
