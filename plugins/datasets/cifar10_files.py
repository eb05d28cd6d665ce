"""Reading the official CIFAR-10 batches from whichever copy is in the data folder."""

import hashlib
import pickle
import tarfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

import l2d

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CHECKSUM = "md5:c32a1d4ab5d03f1284b67883e8d87530"
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
TRAINING = tuple(f"data_batch_{number}" for number in range(1, 6))
TEST = ("test_batch",)

_BINARY_ARCHIVE = "cifar-10-binary.tar.gz"
# The quickest to read come first.
_COPIES = ("cifar-10-batches-bin", "cifar-10-batches-py", _BINARY_ARCHIVE, "cifar-10-python.tar.gz")
# The published sums: of the binary batches, and of the pickled ones as torchvision lists them.
CHECKSUMS = {
    "data_batch_1.bin": "sha1:aadd24acce27caa71bf4b10992e9e7b2d74c2540",
    "data_batch_2.bin": "sha1:c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
    "data_batch_3.bin": "sha1:1dd00a74ab1d17a6e7d73e185b69dbf31242f295",
    "data_batch_4.bin": "sha1:aab85764eb3584312d3c7f65fd2fd016e36a258e",
    "data_batch_5.bin": "sha1:26e2849e66a845b7f1e4614ae70f4889ae604628",
    "test_batch.bin": "sha1:67eb016db431130d61cd03c7ad570b013799c88c",
    "data_batch_1": "md5:c99cafc152244af753f735de768cd75f",
    "data_batch_2": "md5:d4bba439e000b95fd0a9bffe97cbabec",
    "data_batch_3": "md5:54ebc095f3ab1f0389bbae665268c751",
    "data_batch_4": "md5:634d18415352ddfa80567beed471001a",
    "data_batch_5": "md5:482c414d41f54cd18b22e5b47cb7c3cb",
    "test_batch": "md5:40351d587109b95175f43aff81a1287e",
}


def read_batches(batches: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The N×3×32×32 uint8 images and the N labels of the named batches, in the official order."""
    copies = (l2d.data_folder() / name for name in _COPIES)
    copy = next(filter(Path.exists, copies), None) or l2d.download(
        URL, _BINARY_ARCHIVE, checksum=CHECKSUM
    )
    binary = "-bin" in copy.name
    names = [f"{batch}.bin" if binary else batch for batch in batches]
    found = {}
    for name, content in _contents(copy, names):
        algorithm, digest = CHECKSUMS[name].split(":")
        if hashlib.new(algorithm, content).hexdigest() != digest:
            raise _damaged(copy, f"{name} does not have the published checksum")
        found[name] = _from_records(content) if binary else _from_pickle(content)
    if missing := [name for name in names if name not in found]:
        raise _damaged(copy, f"it lacks {', '.join(missing)}")
    pixels, labels = zip(*(found[name] for name in names), strict=True)
    return np.concatenate(pixels).reshape(-1, 3, 32, 32), np.concatenate(labels, dtype=np.int64)


def _contents(copy: Path, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Those of the named files that a folder or an archive holds. Nothing is extracted."""
    try:
        if copy.is_dir():
            yield from ((f.name, f.read_bytes()) for f in copy.iterdir() if f.name in names)
            return
        with tarfile.open(copy, "r:gz") as archive:
            for member in archive:
                name = member.name.rpartition("/")[2]
                if name in names and member.isfile() and (file := archive.extractfile(member)):
                    yield name, file.read()
    except PermissionError as error:
        raise l2d.InputError(f"Cannot read {error.filename}. Check its permissions.") from error
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise _damaged(copy, error) from error


def _from_records(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    records = np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
    return records[:, 1:], records[:, 0]


def _from_pickle(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Only for bytes that have the published checksum: unpickling any others could run code."""
    batch = pickle.loads(content, encoding="latin1")
    return batch["data"], np.array(batch["labels"])


def _damaged(copy: Path, cause: object) -> l2d.InputError:
    return l2d.InputError(
        f"{copy} is damaged: {cause}. Replace it with a good copy, "
        f"or delete it to have CIFAR-10 downloaded from {URL}"
    )
