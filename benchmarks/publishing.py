"""Publishing to a real Gitea, beside the reference recipe's base64 upload; and a sensor tick over a large bucket.

Needs `make services`.
"""

import argparse
import base64
import os
import statistics
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from benchmarks.harness import measure, print_table
from tidemill.core.files import sha256_of, write_json
from tidemill.core.release.bundle import RECORD, ReleaseBundle
from tidemill.core.release.destinations.gitea import GiteaDestination
from tidemill.core.release.settings import GiteaSettings, Target

WEIGHTS = "adapter_model.safetensors"


def publish(method: str, url: str, folder: Path) -> None:
    """Into a new repository. Leaves the seconds that it took beside the folder."""
    name, files = uuid.uuid4().hex, {path.name: sha256_of(path) for path in folder.iterdir()}
    started = time.perf_counter()
    if method == "tidemill":
        destination = GiteaDestination(Target(url=f"gitea://team/{name}"), GiteaSettings(url=url))
        destination.publish(ReleaseBundle("qlora_adapter", 1, "benchmark", folder, files))
    else:
        auth = ("token", os.environ["GITEA_TOKEN"])
        requests.post(
            f"{url}/api/v1/orgs/team/repos", json={"name": name, "auto_init": True}, auth=auth
        ).raise_for_status()
        for file in files:
            body = {"content": base64.b64encode((folder / file).read_bytes()).decode(), "message": f"Add {file}"}
            requests.post(f"{url}/api/v1/repos/team/{name}/contents/{file}", json=body, auth=auth).raise_for_status()
    (folder.parent / "seconds").write_text(str(time.perf_counter() - started))


def trial(method: str, url: str, megabytes: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "release")).mkdir()
        write_json(folder / RECORD, {"project": "benchmark", "key": "qlora_adapter"})
        with (folder / WEIGHTS).open("wb") as file:
            for _ in range(megabytes):
                file.write(os.urandom(10**6))
            os.fsync(file.fileno())
        usage = measure([sys.executable, "-m", __spec__.name, "--publish", method, url, folder])
        return float(Path(scratch, "seconds").read_text()), usage.peak_mb


def gitea() -> None:
    from tests.support.servers import Gitea

    server = Gitea()
    os.environ["GITEA_TOKEN"] = server.token
    try:
        cases = [("tidemill", 1), ("recipe", 200), ("tidemill", 200), ("tidemill", 1000)]
        runs = {case: trial(case[0], server.url, case[1]) for case in cases}
    finally:
        server.remove()
    print_table(
        [
            {
                "method": method,
                "MB": size,
                "seconds": seconds,
                "times the recipe": runs["recipe", 200][0] / seconds if size == 200 else "",
                "peak MB": peak,
            }
            for (method, size), (seconds, peak) in runs.items()
        ]
    )


def sensor(keys: int = 10_000) -> None:
    import dagster as dg

    from tests.support.project import Project
    from tests.support.servers import S3_KEY, S3_SECRET, Bucket, minio_server

    os.environ |= {"AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": S3_SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    with tempfile.TemporaryDirectory() as scratch, dg.instance_for_test() as instance:
        server = minio_server(Path(scratch)).start()
        try:
            bucket = Bucket(server.url)
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda number: bucket.put(f"{number % 10}/paper {number}.pdf", b"%PDF-"), range(keys)))
            project = Project(Path(scratch, "project"))
            definitions = project.configure(
                documents={"source": bucket.url}, s3={"endpoint_url": server.url}
            ).definitions()
            arrivals, ticks, listings, cursor = definitions.resolve_sensor_def("pdf_arrivals"), [], [], None
            for _ in range(3):
                context = dg.build_sensor_context(instance, cursor, definitions=definitions)
                started = time.perf_counter()
                cursor = arrivals.evaluate_tick(context).cursor
                ticked = time.perf_counter()
                list(bucket.client.get_paginator("list_objects_v2").paginate(Bucket=bucket.name))
                ticks.append(ticked - started)
                listings.append(time.perf_counter() - ticked)
        finally:
            server.kill()
    ratio = statistics.median(ticks) / statistics.median(listings)
    print_table(
        [{"keys": keys, "slowest tick, s": max(ticks), "times a bare listing": ratio, "cursor bytes": len(cursor)}]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["gitea", "sensor"], help="default: both")
    parser.add_argument("--publish", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.publish:
        publish(arguments.publish[0], arguments.publish[1], Path(arguments.publish[2]))
    else:
        for part in (gitea, sensor):
            if arguments.part in (None, part.__name__):
                part()
