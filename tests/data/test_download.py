"""Downloads, against a loopback server."""

import hashlib
from contextlib import contextmanager
from unittest.mock import Mock

import pytest
from loopback import serve_mirror  # noqa: F401

import l2d
from l2d.core import progress

CONTENT = bytes(range(256)) * 1000
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def url(mirror):
    """The authors' address of a file that the mirror holds."""
    mirror.files["/file.bin"] = CONTENT
    return f"{mirror.url}/authors/file.bin"


def stored():
    return [path for path in l2d.data_folder().rglob("*") if path.is_file()]


def test_a_file_is_fetched_once_into_the_data_folder(mirror, url):
    for _ in range(2):
        path = l2d.download(url, "set/mine.bin", checksum=CHECKSUM)
    assert stored() == [path] == [l2d.data_folder() / "set/mine.bin"]
    assert path.read_bytes() == CONTENT
    assert mirror.requests == ["/file.bin"]


def test_a_mirror_gets_the_file_name_alone(mirror, url, monkeypatch):
    monkeypatch.setenv("L2D_MIRROR", f"{mirror.url}/copies/")
    mirror.files["/copies/file.bin"] = b"copy"
    assert l2d.download(f"{url}?raw=1", "mine.bin").read_bytes() == b"copy"


def test_without_a_mirror_the_address_itself_is_used(mirror, url, monkeypatch):
    monkeypatch.delenv("L2D_MIRROR")
    mirror.files["/authors/file.bin"] = b"original"
    assert l2d.download(url, "mine.bin").read_bytes() == b"original"


@pytest.mark.parametrize(("fault", "size"), [(None, len(CONTENT)), ("no length", None)])
def test_progress_counts_every_byte(mirror, url, fault, size):
    shown, started = Mock(progress.Meter), []

    class Recorder(progress.Listener):
        @contextmanager
        def meter(self, title, total):
            started.append((title, total))
            yield shown

    mirror.fault = fault
    token = progress.listener.set(Recorder())
    try:
        l2d.download(url, "mine.bin", checksum=CHECKSUM)
    finally:
        progress.listener.reset(token)
    assert started == [("Downloading file.bin", size)]
    assert sum(call.args[0] for call in shown.advance.call_args_list) == len(CONTENT)
    shown.show.assert_called_with("0.3 MB")


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"files": {}}, {}, "404"),
        ({"files": {"/file.bin": b"other"}}, {"checksum": CHECKSUM}, "expected checksum"),
        ({"fault": "cut"}, {}, "cut after 100 of 256,000 bytes"),
        ({"fault": "silent"}, {"timeout": 0.1}, "no answer for 0.1 s"),
        ({"fault": "stalled"}, {"timeout": 0.1}, "no answer for 0.1 s"),
    ],
)
def test_a_failure_says_what_to_put_where_and_leaves_nothing(mirror, url, change, options, cause):
    vars(mirror).update(change)
    with pytest.raises(l2d.InputError, match=cause) as error:
        l2d.download(url, "set/mine.bin", **options)
    assert f"fetch {url} yourself and save it as {l2d.data_folder() / 'set/mine.bin'}" in str(
        error.value
    )
    assert stored() == []


def test_a_mirror_that_is_no_url_is_named(url, monkeypatch):
    monkeypatch.setenv("L2D_MIRROR", "copies")
    with pytest.raises(l2d.InputError, match=r"copies/file.bin \(L2D_MIRROR\): unknown url type"):
        l2d.download(url, "mine.bin")


def test_a_damaged_copy_is_reported_and_kept(mirror, url):
    path = l2d.download(url, "mine.bin")
    path.write_bytes(CONTENT[:-1])
    with pytest.raises(l2d.InputError, match=r"mine.bin is damaged.*Delete it"):
        l2d.download(url, "mine.bin", checksum=CHECKSUM)
    assert path.read_bytes() == CONTENT[:-1]


def test_a_folder_that_cannot_be_made_is_not_blamed_on_the_server(url):
    l2d.download(url, "set")
    with pytest.raises(l2d.InputError, match="Cannot write"):
        l2d.download(url, "set/mine.bin")
