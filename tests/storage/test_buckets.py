"""Stores and corpora on a real S3 server."""

import gzip
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import hankelspan
from hankelspan.errors import InputError, RunError
from hankelspan.formats.inputs import Input
from hankelspan.formats.reader import File, settle_reading
from hankelspan.options.cluster import Cluster
from hankelspan.options.reading import Reading
from hankelspan.pipeline.results import Observer
from hankelspan.pipeline.session import Session
from hankelspan.storage import lock
from hankelspan.storage.bucket import Bucket
from hankelspan.storage.sources import Source
from hankelspan.storage.store import Store
from tests.helpers import missing, program, sentences, wait_until
from tests.s3_proxy import proxy
from tests.s3_server import BUCKET, KEY, SECRET, S3Server

BASIS = "-T", 3, "--json"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    try:
        import s3fs  # noqa: F401
    except ImportError:
        missing("no s3 extra")
    with (
        S3Server(program("weed"), tmp_path_factory.mktemp("s3")) as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in running.environment.items():
            patch.setenv(name, value)
        yield running


@pytest.fixture
def url(server, tmp_path):
    return f"s3://{BUCKET}/{tmp_path.name}"


def test_every_command_works_on_a_store_in_a_bucket(cli, text, url):
    rank, files = cli("basis", text, *BASIS).json["rank"], Bucket(url)
    assert cli("basis", text, *BASIS, "--store", url).json["rank"] == rank
    found = cli("status", url, "--json").json
    assert (found["state"], found["bytes"] > 0) == ("finished", True)
    name = min(name for name in files.children("checkpoints") if name.startswith("basis"))
    files.write(f"checkpoints/{name}/zarr.json", b"damage")
    cli("verify", url).refused(name, code=1)
    assert cli("resume", url, "--json").json["rank"] == rank
    count = len(files.children("checkpoints"))
    assert cli("clean", url).code == cli("verify", url).code == 0
    assert len(files.children("checkpoints")) < count
    assert not any(word.encode() in files.read("run.json") for word in (KEY, SECRET))
    assert [path.name for path in Path().iterdir()] == ["text.txt"]


def test_python_learns_and_adds_in_a_bucket(url):
    old, new, how = sentences(50), ["xyz"], {"kind": "window", "max_length": 2, "states": 4}
    hankelspan.learn(old, store=url, **how)
    Session(url, Cluster("none"), Observer()).add(new)
    assert hankelspan.resume(url).alphabet == hankelspan.learn(old + new, **how).alphabet


def test_a_solver_trains_and_resumes_in_a_bucket(url):
    words = sorted(set(sentences(50)))
    values = [2 * word.count("a") - len(word) for word in words]
    hankelspan.train_regressor(words, values, store=url)
    assert hankelspan.resume(url).apply(["aaa"])[0]["value"] == pytest.approx(3)


def test_a_corpus_in_a_bucket(cli, url, write):
    files, first, second = Bucket(url), sentences(50), ["xyz", "zzy"]
    files.write("books/a.txt", "\n".join(first).encode())
    files.write("books/more/b.txt.gz", gzip.compress("\n".join(second).encode()))
    one, both = (hankelspan.basis(lines, max_length=3).rank for lines in (first, first + second))
    assert cli("basis", f"{url}/books/a.txt", *BASIS, "--store", "s").json["rank"] == one
    assert cli("basis", f"{url}/books", *BASIS, "--store", f"{url}/books/run").json["rank"] == both
    assert hankelspan.basis(f"{url}/books", max_length=3).rank == both
    with pytest.raises(InputError, match="already in the store"):
        Session("s", Cluster("none"), Observer()).add(write("copy.txt", "\n".join(first)))
    files.write("books/a.txt", b"edited")
    assert "has changed" in cli("resume", "s").err
    cli("basis", f"{url}/typo.txt").refused("typo.txt", "does not exist")


def test_a_source_is_known_without_a_download_and_read_by_ranges(url, monkeypatch):
    data, files = np.random.default_rng(0).bytes(3 << 20), Bucket(url)
    files.write("big", data)
    with monkeypatch.context() as patch:
        patch.delattr(Bucket, "_get")
        source = Source.of("big", files.root / "big")
    with source.open(files) as stream:
        stream.seek(2 << 20)
        assert stream.read(10) + stream.read() == data[2 << 20 :]


def test_a_listing_keeps_to_its_folder(url):
    files = Bucket(url)
    for key in ("a/one", "a/two/zarr.json", "ab/other"):
        files.write(key, b"123")
    assert (files.children(""), files.children("a")) == (["a", "ab"], ["one", "two"])
    assert [files.size(key) for key in ("a", "a/one", "absent")] == [6, 3, 0]
    assert url.rpartition("/")[2] in Bucket(f"s3://{BUCKET}").children("")
    files.remove("a")
    assert files.children("") == ["ab"]
    with pytest.raises(RunError, match=r"out of reach.*NoSuchBucket"):
        Bucket("s3://absent/run", patience=0).children("")


def test_what_is_refused_on_s3(cli, text, url, monkeypatch):
    cli("learn", text, "--model", f"{url}/m").refused("--model", "not a local file")
    cli("basis", text, "--output", f"{url}/b").refused("--output", "not a local file")
    cli("basis", text, "--store", "s3://typo/run").refused("NoSuchBucket")
    cli("basis", "typo.txt", "--store", url).refused("typo.txt")
    assert Bucket(url).children("") == []
    Bucket(url).write("theirs", b"data")
    cli("basis", text, "--store", url).refused("holds other files")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    cli("status", url).refused("SignatureDoesNotMatch", code=1)
    monkeypatch.setitem(sys.modules, "s3fs", None)
    cli("status", url).refused(".[s3]")


def test_the_first_attempt_stays_and_an_unfinished_one_does_not(url):
    checkpoints = Store(url).checkpoints
    Bucket(url).write("checkpoints/a/x/c.0", b"what a killed worker left")
    assert checkpoints.names() == []
    checkpoints.publish("a", {"x": np.zeros(5)})
    checkpoints.publish("a", {"x": np.ones(5)})
    assert checkpoints.names() == ["a"]
    zarr = pytest.importorskip("zarr")
    assert zarr.open_group(f"{url}/checkpoints/a", mode="r")["x"][:].tolist() == [0] * 5


def test_a_lease_refuses_a_second_driver_until_it_lapses(cli, text, url, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2)
    assert cli("basis", text, *BASIS, "--store", url).code == 0
    with (store := Store(url)).locked():
        cli("resume", url).refused("Another hankelspan driver", code=1)
        assert cli("status", url, "--json").json["state"] == "running"
        Bucket(url).write("lock", b'{"machine": "one that has gone", "pid": 1}')
        with pytest.raises(RunError, match="taken over"):
            store.save(store.manifest())
    assert cli("resume", url).code == 0


@pytest.fixture
def through(server, monkeypatch):
    """Sends requests through a proxy, and gives the sizes of its answers."""
    with ExitStack() as stack:

        def start(*refuse):
            endpoint, sizes = stack.enter_context(
                proxy(server.environment["AWS_ENDPOINT_URL"], *refuse)
            )
            monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
            sys.modules["s3fs"].S3FileSystem.clear_instance_cache()
            return sizes

        yield start
    sys.modules["s3fs"].S3FileSystem.clear_instance_cache()


def test_a_look_at_a_file_fetches_little(url, through):
    for name in "ab":
        Bucket(url).write(f"books/{name}", b"some text\n" * 1_000_000)
    sizes = through()
    assert (
        settle_reading(list(map(File.at, Input.of(f"{url}/books").files)), Reading()).format
        == "chars"
    )
    assert 0 < sum(sizes) < 1_500_000


def test_a_server_without_conditional_puts_or_plain_bulk_deletes(cli, text, url, through):
    def refuse(request):
        if request.command == "PUT" and {"if-match", "if-none-match"} & set(
            map(str.lower, request.headers)
        ):
            return 501, "NotImplemented"
        bulk = request.command == "POST" and "Content-MD5" not in request.headers
        return (400, "MissingContentMD5") if bulk else None

    rank = cli("basis", text, *BASIS).json["rank"]
    through(refuse)
    assert cli("basis", text, *BASIS, "--store", url).json["rank"] == rank
    assert cli("clean", url).code == cli("verify", url).code == 0
    with Store(url).locked():
        cli("resume", url).refused("Another hankelspan driver", code=1)


def test_a_renewal_that_hangs_does_not_lose_the_lease(url, through, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 3)
    hang, over = threading.Semaphore(0), threading.Event()

    def refuse(request):
        if request.command == "PUT" and request.path.endswith("/lock") and hang.acquire(False):
            over.wait(30)

    through(refuse)
    with (store := Store(url)).locked():
        hang.release()
        wait_until(lambda: not hang._value)
        assert store.in_use()
    over.set()


@pytest.mark.parametrize("bucket", ["public", "unlisted"])
def test_a_public_bucket_needs_no_credentials(cli, text, through, monkeypatch, bucket):
    Bucket(f"s3://{bucket}")._call("create_bucket", Bucket=bucket)
    Bucket(f"s3://{bucket}").write("text.txt", text.read_bytes())
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    through()
    assert cli("basis", f"s3://{bucket}/text.txt", *BASIS).json["corpus"]["sequences"] == 300


def test_a_server_that_is_away_is_waited_for_and_the_lease_outlasts_it(server, url):
    def rival():
        with pytest.raises(RunError, match="Another hankelspan driver"), second.locked():
            pass

    first, second = Store(url), Store(url)
    with first.locked(), ThreadPoolExecutor() as threads:
        first.checkpoints.publish("a", {"x": np.arange(1e5), "n": 7})
        server.kill()
        threading.Timer(1, server.start).start()
        turned_away = threads.submit(rival)
        with pytest.raises(RunError, match="out of reach"):
            Bucket(url, patience=0).read("checkpoints/a/zarr.json")
        assert first.checkpoints.facts("a", thorough=True)["n"] == 7
        turned_away.result()
