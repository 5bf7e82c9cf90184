import pytest

from resources.services import s3_client
from tidemill.core.s3 import S3Settings, connect, split_url
from tidemill.core.store import S3Prefix


def test_a_compatible_server_gets_none_of_the_checksums_that_older_ones_reject(bucket, tmp_path):
    settings, sent = S3Settings(endpoint_url=bucket.endpoint, attempts=3), []
    ours = S3Prefix(bucket.url, settings)
    (tmp_path / "large").write_bytes(bytes(9 * 2**20))  # which goes in parts

    def note(request, **_):
        sent.append({name.lower() for name in request.headers})

    connect(settings).meta.events.register("before-send.s3", note)
    ours.put("small", b"1")
    ours.upload("large", tmp_path / "large")
    assert ours.get("small") == b"1"
    ours.delete(["small", "large"])
    connect(settings).meta.events.unregister("before-send.s3", note)

    assert bucket.keys() == []
    assert [name for headers in sent for name in headers if "checksum" in name or "trailer" in name] == []
    assert "content-md5" in sent[-1]


@pytest.mark.parametrize("endpoint", ["", "https://s3.eu-west-1.amazonaws.com"])
@pytest.mark.parametrize("client_for", [connect, s3_client])
def test_aws_keeps_the_checksums_which_a_locked_bucket_requires(bucket, endpoint, client_for):
    client = client_for(S3Settings(endpoint_url=endpoint))

    assert client.meta.config.request_checksum_calculation == "when_supported"


def test_a_release_from_a_dagster_run_sends_no_such_checksum_either(bucket):
    client, sent = s3_client(S3Settings(endpoint_url=bucket.endpoint)), []
    client.meta.events.register("before-send.s3", lambda request, **_: sent.extend(request.headers))

    client.put_object(Bucket=split_url(bucket.url)[0], Key="record", Body=b"1")

    assert sent and [name for name in sent if "checksum" in name.lower()] == []
