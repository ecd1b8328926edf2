"""Tables and lists on an S3-compatible server on loopback."""

import json
import os
import select
import socket
import socketserver
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import boto3
import pandas as pd
import pytest
import yaml
from deltalake import write_deltalake

import churnflow
from churnflow.errors import InputError, StorageError, UnconfirmedWriteError
from churnflow.io.lake.places import bucket_of
from churnflow.io.read import read_file
from churnflow.io.write import write_table
from churnflow.options.files import FileOptions
from churnflow.options.source import at_url
from tests.pipeline import gym
from tests.services import s3_server
from tests.tables import churners
from tests.workspace import PLAIN, TERMS

pytestmark = pytest.mark.services

SECRETS = {
    "AWS_ACCESS_KEY_ID": "dummy-key",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    "AWS_SESSION_TOKEN": "dummy-token",
}


@pytest.fixture(scope="module", autouse=True)
def server():
    with s3_server() as environment, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        own = {"AWS_CONFIG_FILE": os.devnull, "AWS_MAX_ATTEMPTS": "1"}
        for name, value in (environment | SECRETS | own).items():
            patch.setenv(name, value)
        yield environment["AWS_ENDPOINT_URL"]


class Bucket:
    def __init__(self, client):
        self.client = client
        self.name = uuid4().hex
        self.url = f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def upload(self, folder):
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            self.put(file.as_posix(), file.read_bytes())

    def contents(self):
        found = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        return {each["Key"]: each["ETag"] for each in found}

    def deny(self, action, keys):
        rule = {"Effect": "Deny", "Principal": "*", "Action": action}
        rule["Resource"] = f"arn:aws:s3:::{self.name}/{keys}"
        policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
        self.client.put_bucket_policy(Bucket=self.name, Policy=policy)


@pytest.fixture(scope="module")
def client(server):
    return boto3.Session().client("s3", "us-east-1", endpoint_url=server)


@pytest.fixture
def bucket(client):
    return Bucket(client)


@contextmanager
def dropping(server, monkeypatch, *words):
    """Relay to the server, but hang up on each request or reply that has all of these words."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            address = ("127.0.0.1", int(server.rpartition(":")[2]))
            with suppress(OSError), socket.create_connection(address) as upstream:
                other = {self.request: upstream, upstream: self.request}
                while True:
                    for end in select.select(other, [], [])[0]:
                        sent = end.recv(1 << 16)
                        if not sent or all(word.encode() in sent for word in words):
                            return
                        other[end].sendall(sent)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        with monkeypatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.server_address[1]}")
            try:
                yield
            finally:
                relay.shutdown()


def read(url):
    return read_file(at_url(url), FileOptions(), []).cells


def as_lake(tables, folder):
    """Write the gym's contracts as a Delta table, and its visits in monthly folders."""
    write_deltalake(f"{folder}/contracts", tables["contracts"])
    for month, visits in tables["visits"].groupby(tables["visits"].day.dt.strftime("%Y/%m")):
        Path(folder, "visits", month).mkdir(parents=True)
        visits.to_parquet(f"{folder}/visits/{month}/part-0.parquet", index=False)


@pytest.fixture(scope="module")
def model(shared_workspace):
    churners(600).to_parquet("today.parquet")
    model = churnflow.run("today.parquet", **PLAIN, **TERMS).model_uri
    churnflow.score("today.parquet", model=model, output="old.csv")
    return model


def test_a_lake_gives_the_draft_and_the_snapshot_of_local_files(bucket, shared_workspace):
    tables = gym.tables(members=600)
    Path("files").mkdir()
    gym.Gym(Path("files")).export(tables)
    as_lake(tables, "lake")
    bucket.upload("lake")
    draft = yaml.safe_load(churnflow.snapshot("files").recipe)
    expected = churnflow.snapshot("files", recipe=gym.RECIPE).table
    for source in "lake", f"{bucket.url}/lake":
        assert yaml.safe_load(churnflow.snapshot(source).recipe) == draft | {"source": source}
        # The second replaces the first.
        churnflow.snapshot(source, recipe=gym.RECIPE, output=f"{bucket.url}/table.parquet")
        Path("copy.parquet").write_bytes(bucket.get("table.parquet"))
        written = pd.read_parquet("copy.parquet").drop(columns="snapshot_checksum")
        pd.testing.assert_frame_equal(written, expected, check_dtype=False)


def test_every_layout_gives_the_list_of_a_local_file(bucket, model, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    today = pd.read_parquet("today.parquet")
    today.assign(half=today.index // 300).to_parquet("in/parts", partition_cols=["half"])
    today.to_csv("in/today.csv.gz", index=False)
    today.to_parquet("in/today.parquet")
    today[["id"]][:50].to_excel("in/barred.xlsx", index=False)
    write_deltalake("in/delta", today)
    bucket.upload("in")
    options = {"model": model, "reasons": 2}
    churnflow.score("today.parquet", output="local.csv", exclude="in/barred.xlsx", **options)
    options |= {"output": f"{bucket.url}/list.csv", "exclude": f"{bucket.url}/in/barred.xlsx"}
    for source in "parts", "parts/half=*/*.parquet", "delta", "today.parquet", "today.csv.gz":
        result = churnflow.score(f"{bucket.url}/in/{source}", **options)
        assert bucket.get("list.csv") == Path("local.csv").read_bytes()
    assert result.output == options["output"]
    assert not list(tmp_path.glob(".writing-*"))


@pytest.mark.parametrize("name", ["list.xlsx", "list.delta"])
def test_a_list_replaces_only_a_list_that_nobody_added_to(bucket, model, name):
    url = f"{bucket.url}/{name}"
    for top in 5, 9:
        churnflow.score("today.parquet", model=model, output=url, top=top)
    write_table([read(url).assign(notes="rang twice")], at_url(url))
    before = bucket.contents()
    with pytest.raises(InputError, match=f"{url} is an earlier list with .* 'notes'"):
        churnflow.score("today.parquet", model=model, output=url)
    assert (len(read(url)), bucket.contents()) == (9, before)
    churnflow.score("today.parquet", model=model, output=url, overwrite=True)
    assert "notes" not in read(url)


@pytest.mark.parametrize(
    ("data", "output", "message"),
    [
        ("in/0.parquet", "theirs.csv", "is not a list"),
        ("in/0.parquet", "in/0.parquet", "which is read"),
        ("in", "in/list.parquet", "which is read"),
        ("in", "folder.parquet", "it is a folder"),
        ("absent.csv", "list.csv", "absent.csv does not exist"),
        ("cut", "list.csv", "cut/1.parquet cannot be read"),
        ("busy", "list.csv", "busy is half written"),
        ("mixed", "list.csv", "different columns"),
    ],
)
def test_what_stops_a_list_changes_nothing(bucket, model, data, output, message):
    content = Path("today.parquet").read_bytes()
    for folder in "in", "cut", "busy", "busy/_temporary/0", "mixed", "folder.parquet":
        bucket.put(f"{folder}/0.parquet", content)
    bucket.put("cut/1.parquet", content[:1000])
    bucket.put("mixed/1.parquet", pd.DataFrame({"id": [1]}).to_parquet())
    bucket.put("theirs.csv", b"name,phone\nAnn,1\n")
    before = bucket.contents()
    with pytest.raises(InputError, match=message):
        churnflow.score(f"{bucket.url}/{data}", model=model, output=f"{bucket.url}/{output}")
    assert bucket.contents() == before


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (["HTTP/1.1\r\n"], "Cannot reach"),
        (["GET ", "in/0.parquet"], "Cannot read .*in/0.parquet"),
        (["GET ", "list.csv HTTP"], "Cannot read .*list.csv"),
        (["POST ", "list.csv?uploads"], "Cannot write .*list.csv"),
        (["PUT ", "list.csv"], "Cannot write .*list.csv"),
    ],
)
def test_a_dropped_connection_loses_nothing(
    bucket, model, server, monkeypatch, tmp_path, request_, message
):
    bucket.put("in/0.parquet", Path("today.parquet").read_bytes())
    options = {"model": model, "output": f"{bucket.url}/list.csv", "contacts": tmp_path}
    bucket.put("list.csv", Path("old.csv").read_bytes())
    before = bucket.contents()
    with dropping(server, monkeypatch, *request_), pytest.raises(StorageError, match=message):
        churnflow.score(f"{bucket.url}/in", control=0.2, **options)
    assert bucket.contents() == before
    # Only an upload that has begun may have arrived.
    assert len(churnflow.contacts(contacts=tmp_path).lists) == ("PUT " in request_)


def test_a_list_that_arrives_unconfirmed_keeps_its_controls(
    bucket, model, server, monkeypatch, tmp_path
):
    url = f"{bucket.url}/list.csv"
    options = {"model": model, "output": url, "contacts": tmp_path}
    with (
        dropping(server, monkeypatch, "200 OK", "ETag"),
        pytest.raises(StorageError, match=r"may have arrived.*--forget 1"),
    ):
        churnflow.score("today.parquet", control=0.2, **options)
    arrived = bucket.get("list.csv")
    assert len(churnflow.contacts(contacts=tmp_path).lists) == 1

    assert churnflow.score("today.parquet", **options).table.control.any()
    assert bucket.get("list.csv") == arrived
    assert len(churnflow.contacts(contacts=tmp_path).lists) == 1


def test_an_upload_that_is_refused_is_known_to_have_stored_nothing(bucket):
    def revoke():
        bucket.deny("s3:PutObject", "list.csv")

    with pytest.raises(StorageError, match="permission") as raised:
        write_table([pd.DataFrame({"id": [1]})], at_url(f"{bucket.url}/list.csv"), revoke)
    assert not isinstance(raised.value, UnconfirmedWriteError)


@pytest.mark.parametrize(
    ("action", "keys", "data", "message"),
    [
        ("s3:GetObject", "shut/parts/*", "parts", "Cannot read .*parts/0.parquet .*permission"),
        ("s3:GetObject", "shut/delta/*", "delta", "Cannot read the Delta table .*403"),
        ("s3:PutObject", "list.csv", "parts", "Cannot write .*list.csv .*permission"),
    ],
)
def test_a_missing_permission(bucket, model, action, keys, data, message):
    write_deltalake("shut/delta", pd.read_parquet("today.parquet"), mode="overwrite")
    bucket.upload("shut")
    bucket.put("shut/parts/0.parquet", Path("today.parquet").read_bytes())
    before = bucket.contents()
    bucket.deny(action, keys)
    with pytest.raises(StorageError, match=message) as caught:
        churnflow.score(f"{bucket.url}/shut/{data}", model=model, output=f"{bucket.url}/list.csv")
    assert str(caught.value).isprintable()
    assert "dummy" not in str(caught.value)
    assert bucket.contents() == before


def test_an_answer_that_quotes_the_credentials_is_not_repeated(bucket):
    answer = OSError("key dummy-key is refused: <Error><Request>64 75 6d 6d 79</Request></Error>")
    assert bucket_of(at_url(bucket.url)).cause(answer) == "key *** is refused"


def test_a_missing_bucket_and_missing_credentials(monkeypatch):
    with pytest.raises(InputError, match="bucket s3://absent does not exist"):
        read("s3://absent/a.csv")
    # Unsetting the variables would have boto3 go on to ask a metadata service.
    monkeypatch.setattr(boto3.Session, "get_credentials", lambda session: None)
    with pytest.raises(InputError, match="needs credentials"):
        read("s3://absent/a.csv")


def test_a_pipeline_and_its_campaign_live_on_s3(bucket, workspace):
    company = gym.Gym(workspace.folder)
    as_lake(gym.tables(), "lake")
    bucket.upload("lake")
    company.describe(source=f"{bucket.url}/lake")
    company.plan(score=gym.SCORE | {"output": f"{bucket.url}/lists/{{as_of}}.csv"})
    listed = company.on("2024-10-01").output
    assert listed == f"{bucket.url}/lists/2024-10-01.csv"
    assert (read(listed).call == "True").sum() == gym.CALLS

    written = bucket.get("lists/2024-10-01.csv")
    assert not company.on("2024-10-01").steps
    assert (bucket.get("lists/2024-10-01.csv"), len(company.contacts())) == (written, 1)

    outcomes = f"{bucket.url}/outcomes.delta"
    churnflow.snapshot(recipe="recipe.yaml", cutoffs="2024-10-01", output=outcomes)
    Path("list.csv").write_bytes(written)
    churnflow.snapshot(recipe="recipe.yaml", cutoffs="2024-10-01", output="outcomes.csv")
    roles = {"id": "member", "target": "churn"}
    here = churnflow.monitor("list.csv", "outcomes.csv", **roles)
    assert churnflow.monitor(listed, outcomes, **roles).advice == here.advice
    here = churnflow.campaign("outcomes.csv", lists="list.csv", contacts="none", **roles)
    there = churnflow.campaign(outcomes, lists=listed, contacts="none", **roles)
    assert there.summary == here.summary
