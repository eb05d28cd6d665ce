"""The downloaded data sets: on small generated files, and on the real ones where they are."""

import hashlib
import io
import pickle
import re
import tarfile
import zipfile
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from loopback import serve_mirror  # noqa: F401

import l2d
from l2d_plugins.datasets import cifar10_files, cifar10h, cifar10n, compas, hatespeech

IMAGES = np.random.default_rng(0).integers(256, size=(12, 3, 32, 32), dtype=np.uint8)
LABELS = np.arange(12) % 10
ARCHIVES = {"cifar-10-binary.tar.gz": "bin", "cifar-10-python.tar.gz": "py"}
FOLDERS = {"cifar-10-batches-bin": "bin", "cifar-10-batches-py": "py"}


def load(spec):
    return l2d.create("dataset", spec).load()


def answers(data):
    """Cases × experts."""
    rng = np.random.default_rng(0)
    return np.column_stack([e.answer(data.inputs, data.labels, None, rng) for e in data.experts])


def put(name, content):
    path = l2d.data_folder() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def md5(content):
    return f"md5:{hashlib.md5(content).hexdigest()}"


def truncated(content):
    return content[: len(content) // 2]


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]


def emptied(content):
    return b""


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in [("readme.html", b"?"), *reversed(files.items())]:
            member = tarfile.TarInfo(f"cifar-10-batches/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def batches(monkeypatch):
    """Six batches of two images in each format, whose sums stand in for the published ones."""
    formats = {"bin": {}, "py": {}}
    names = cifar10_files.TRAINING + cifar10_files.TEST
    for name, rows, labels in zip(
        names, IMAGES.reshape(6, 2, -1), LABELS.reshape(6, 2), strict=True
    ):
        formats["bin"][f"{name}.bin"] = np.column_stack([labels, rows]).astype(np.uint8).tobytes()
        formats["py"][name] = pickle.dumps({"data": rows, "labels": labels.tolist()})
    for name, content in (formats["bin"] | formats["py"]).items():
        monkeypatch.setitem(cifar10_files.CHECKSUMS, name, md5(content))
    return formats


def lay_out(copy, batches):
    """Write one of the four copies. Returns its file, or one of its files."""
    if copy in ARCHIVES:
        return put(copy, tarred(batches[ARCHIVES[copy]]))
    return [put(f"{copy}/{name}", content) for name, content in batches[FOLDERS[copy]].items()][2]


@pytest.fixture
def publish(mirror, monkeypatch):
    """Put content on the mirror as the file that a data set's module downloads."""

    def publish(module, content):
        mirror.files[f"/{module.URL.rpartition('/')[2]}"] = content
        monkeypatch.setattr(module, "CHECKSUM", md5(content))

    return publish


@pytest.fixture
def embed_texts(monkeypatch):
    embed = Mock(side_effect=lambda texts, encoder: np.float32([[len(text)] for text in texts]))
    monkeypatch.setitem(vars(l2d), "embed_texts", embed)
    return embed


@pytest.mark.parametrize("copy", FOLDERS | ARCHIVES)
def test_cifar10_reads_each_copy_in_place(copy, batches, mirror):
    lay_out(copy, batches)
    data = load("cifar10")
    np.testing.assert_array_equal(data.inputs, IMAGES, strict=True)
    np.testing.assert_array_equal(data.labels, LABELS, strict=True)
    assert {name: cases.tolist() for name, cases in data.splits.items()} == {"test": [10, 11]}
    assert [path.name for path in l2d.data_folder().iterdir()] == [copy]
    assert mirror.requests == []


def test_cifar10_is_downloaded_once(batches, mirror, publish):
    publish(cifar10_files, tarred(batches["bin"]))
    for _ in range(2):
        np.testing.assert_array_equal(load("cifar10").inputs, IMAGES)
    assert mirror.requests == ["/cifar-10-binary.tar.gz"]


def test_cifar10_refuses_another_archive_from_the_host(batches, mirror):
    mirror.files["/cifar-10-binary.tar.gz"] = tarred(batches["bin"])
    with pytest.raises(l2d.InputError, match="expected checksum"):
        load("cifar10")
    assert list(l2d.data_folder().iterdir()) == []


@pytest.mark.parametrize("damage", [truncated, flipped, emptied])
@pytest.mark.parametrize("copy", FOLDERS | ARCHIVES)
def test_cifar10_names_a_damaged_file(copy, damage, batches):
    path = lay_out(copy, batches)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(l2d.InputError, match=rf"{copy} is damaged.*delete it") as error:
        load("cifar10")
    assert path.name in str(error.value)


@pytest.mark.parametrize("copy", ["cifar-10-batches-bin", "cifar-10-binary.tar.gz"])
def test_cifar10_names_a_missing_batch(copy, batches):
    del batches["bin"]["data_batch_4.bin"]
    lay_out(copy, batches)
    with pytest.raises(l2d.InputError, match=r"lacks data_batch_4\.bin"):
        load("cifar10")


def test_cifar10_does_not_unpickle_an_unknown_batch(batches, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    lay_out("cifar-10-batches-py", batches).write_bytes(pickle.dumps(Touch()))
    with pytest.raises(l2d.InputError, match="published checksum"):
        load("cifar10")
    assert not (tmp_path / "unpickled").exists()


def test_cifar10n_has_three_experts_on_the_training_images(batches, publish):
    given = {f"random_label{shift}": (LABELS[:10] + shift) % 10 for shift in (1, 2, 3)}
    buffer = io.BytesIO()
    torch.save(given, buffer)
    with zipfile.ZipFile(buffer) as saved:
        # As NumPy 1 wrote it.
        files = {n: saved.read(n).replace(b"numpy._core", b"numpy.core") for n in saved.namelist()}
    publish(cifar10n, zipped(files))
    lay_out("cifar-10-batches-bin", batches)
    data = load("cifar10n")
    np.testing.assert_array_equal(data.inputs, IMAGES[:10])
    np.testing.assert_array_equal(answers(data).T, list(given.values()))
    assert [expert.name for expert in data.experts] == list(given)
    assert not data.splits


def test_cifar10h_has_a_crowd_on_the_test_images(batches, publish):
    buffer = io.BytesIO()
    np.save(buffer, 50 * np.eye(10, dtype=int)[[7, 1]])
    publish(cifar10h, buffer.getvalue())
    lay_out("cifar-10-batches-bin", batches)
    data = load("cifar10h")
    np.testing.assert_array_equal(data.inputs, IMAGES[10:])
    assert answers(data).tolist() == [[7], [1]]
    assert not data.splits


def test_hatespeech_encodes_only_the_text(publish, embed_texts):
    header = b",count,hate_speech,offensive_language,neither,class,tweet\n"
    publish(hatespeech, header + b'0,3,0,0,3,2,"Two,\nlines"\n5,3,0,3,0,1,Rude\n')
    data = load("hatespeech:my/encoder")
    embed_texts.assert_called_once_with(["Two,\nlines", "Rude"], "my/encoder")
    assert data.inputs.tolist() == [[10], [4]]
    assert data.labels.tolist() == answers(data)[:, 0].tolist() == [2, 1]
    assert data.ids.tolist() == ["0", "5"]


FILES = {
    "cifar10": "cifar-10-binary.tar.gz",
    "cifar10n": "cifar10n/CIFAR-10_human.pt",
    "cifar10h": "cifar10h/cifar10h-counts.npy",
    "compas": "compas/allData.zip",
    "hatespeech": "hatespeech/labeled_data.csv",
}


@pytest.mark.parametrize("name", FILES)
def test_a_failed_download_says_which_file_to_put_where(name):
    path = l2d.data_folder() / FILES[name]
    with pytest.raises(l2d.InputError, match=rf"fetch https://\S+/{path.name} ") as error:
        load(name)
    assert str(path) in str(error.value)


@pytest.mark.parametrize("name", FILES)
def test_an_error_page_saved_as_the_file_is_named(name):
    path = put(FILES[name], b"<html>Try later</html>")
    with pytest.raises(l2d.InputError, match=re.escape(f"{path} is damaged")):
        load(name)


CASES, MARKS = "BROWARD_CLEAN_SUBSET.csv", "MTURK_RACE.csv"


@pytest.fixture
def tables(monkeypatch):
    """Three defendants, whom the two files list in different orders, and two workers."""
    for name, size in {"DEFENDANTS": 3, "WORKERS": 2, "ANSWERS_EACH": 2}.items():
        monkeypatch.setattr(compas, name, size)
    return {
        CASES: (
            b"block_num,id,race,sex,age,juv_fel_count,juv_misd_count,priors_count,charge_id,"
            b"charge_degree (misd/fel),compas_decile_score,two_year_recid\r\n"
            b"1,70,2,1,53,0,1,5,413,1,6,0\r\n"
            b"1,80,1,0,43,2,0,2,306,0,7,1\r\n"
            b"2,90,2,0,21,0,0,0,306,1,9,1\r\n"
        ),
        MARKS: b"mTurk_code,11,22\rid,,\r90,,-1\r70,-1,1\r80,1,",
    }


@pytest.mark.parametrize("source", ["files", "archive", "archive with a folder"])
def test_compas_turns_right_and_wrong_into_answers(source, tables, mirror):
    if source == "files":
        for name, content in tables.items():
            put(f"compas/{name}", content)
    else:
        folder = "" if source == "archive" else "allData/"
        mirror.files["/allData.zip"] = zipped({folder + name: tables[name] for name in tables})
    data = load("compas")
    assert data.labels.tolist() == [0, 1, 1]
    assert answers(data).tolist() == [[1, 0], [1, -1], [-1, 0]]
    assert [expert.name for expert in data.experts] == ["11", "22"]
    assert data.ids.tolist() == ["70", "80", "90"]
    assert data.inputs[:2].tolist() == [[53, 0, 1, 5, 1, 1, 0, 1], [43, 2, 0, 2, 0, 0, 1, 0]]
    assert data.groups["race"].tolist() == ["black", "white", "black"]
    assert data.groups["sex"].tolist() == ["female", "male", "male"]
    assert len(mirror.requests) == (source != "files")
    assert answers(load("compas:pooled=true"))[1:].tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        (CASES, b"priors_count", b"priors", "no column priors_count"),
        (CASES, b"2,90,2,0,21,0,0,0,306,1,9,1\r\n", b"", "3 defendants"),
        (CASES, b",80,", b",70,", "each once"),
        (CASES, b",306,1,9,1\r\n", b"", "unequal length"),
        (CASES, b",70,2,", b",70,9,", "race holds an unknown code"),
        (CASES, b",53,", b",old,", "'old'"),
        (CASES, b",53,", b",\xff,", "decode"),
        (MARKS, b"\r80,1,", b"", "3 defendants"),
        (MARKS, b"11,22", b"11,11", "2 workers"),
        (MARKS, b"70,-1,1", b"70,0,1", "2 cells that hold 1 or -1"),
    ],
)
def test_compas_checks_the_shape_of_its_files(name, old, new, cause, tables):
    for each, content in tables.items():
        put(f"compas/{each}", content.replace(old, new) if each == name else content)
    with pytest.raises(l2d.InputError, match=rf"{name} is damaged: .*{cause}.*Delete it"):
        load("compas")


def test_compas_names_what_its_archive_lacks(tables):
    put("compas/allData.zip", zipped({CASES: tables[CASES]}))
    with pytest.raises(l2d.InputError, match=f"allData.zip is damaged: it lacks {MARKS}"):
        load("compas")


@pytest.fixture
def load_real(real_data):
    def load_real(name):
        needed = [] if name == "cifar10" else [f"{name}/*"]
        needed += ["cifar-10-*"] if name.startswith("cifar10") else []
        if not all(any(real_data.glob(pattern)) for pattern in needed):
            pytest.skip(f"L2D_DATA does not hold {name}")
        return load(name)

    return load_real


def test_real_cifar10(load_real):
    data = load_real("cifar10")
    assert data.inputs.shape == (60_000, 3, 32, 32)
    assert data.inputs[:50_000:10].mean((0, 2, 3)) == pytest.approx([125.3, 123.0, 113.9], abs=1.5)
    assert np.bincount(data.labels[data.splits["test"]]).tolist() == [1000] * 10
    assert [data.classes[label] for label in data.labels[:2]] == ["frog", "truck"]


@pytest.mark.parametrize(
    ("name", "cases", "accuracies", "tolerance"),
    [
        ("cifar10n", 50_000, [0.828, 0.819, 0.824], 0.0005),
        ("cifar10h", 10_000, [0.952], 0.005),
        ("hatespeech", 24_783, [0.905], 0.005),
    ],
)
def test_real_answers_are_as_accurate_as_published(
    name, cases, accuracies, tolerance, load_real, embed_texts
):
    data = load_real(name)
    assert len(data.inputs) == cases
    right = answers(data) == data.labels[:, None]
    assert right.mean(0) == pytest.approx(accuracies, abs=tolerance)


def test_real_compas(load_real):
    data = load_real("compas")
    given = answers(data)
    assert data.inputs.shape == (1000, 30)
    assert given.shape == (1000, 400)
    assert set((given >= 0).sum(1)) == {20}
    assert (given == data.labels[:, None]).sum() / 20_000 == pytest.approx(0.623, abs=0.0005)
    assert Counter(data.groups["sex"]) == {"male": 803, "female": 197}
    assert Counter(data.groups["race"]).most_common(2) == [("black", 530), ("white", 377)]
