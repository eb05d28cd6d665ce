"""The wheel and plugins, installed with pip and with no network."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]


def pip(*args):
    subprocess.run([sys.executable, "-m", "pip", *map(str, args), *OFFLINE], check=True)


def run(*args):
    """Python, with the folder `site` ahead of what is installed."""
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, env=environment)


def test_the_wheel_holds_every_file_and_runs():
    files = set()
    for folder, package in (("l2d", "l2d"), ("plugins", "l2d_plugins")):
        copy = shutil.copytree(
            ROOT / folder, Path("source", folder), ignore=lambda *_: ["__pycache__"]
        )
        files |= {
            f"{package}/{p.relative_to(copy).as_posix()}" for p in copy.rglob("*") if p.is_file()
        }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    pip("wheel", "./source")
    (wheel,) = Path().glob("l2d-*.whl")
    assert files <= set(zipfile.ZipFile(wheel).namelist())
    pip("install", "--target", "site", wheel)
    code = "import l2d, l2d_plugins as p; l2d.train(epochs=1); print(l2d.__file__, p.__file__)"
    assert run("-c", code).stdout.count(str(Path("site").resolve())) == 2


def test_the_example_plugin_trains_through_the_command_line():
    pip(
        "install",
        "--target",
        "site",
        shutil.copytree(ROOT / "docs/example-plugin", Path.cwd() / "p"),
    )
    flags = ["--surrogate", "brier", "--expert", "neighbour:0.9", "--expert", "neighbour:0.2"]
    ended = run("-m", "l2d", "train", "--dataset", "gaussians:2000", *flags, "--json")
    test = json.loads(ended.stdout)["test"]
    assert test["system_accuracy"] > test["classifier_accuracy"] + 0.1
    assert test["experts"]["neighbour-1"]["load"] > 10 * test["experts"]["neighbour-2"]["load"]


def plugin(name, source):
    info = Path(f"site/{name}-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[l2d]\n{name} = {name}\n")
    Path(f"site/{name}.py").write_text(source)


def test_a_broken_plugin_is_named_and_the_others_still_work():
    plugin("broken", "import no_such_package")
    ended = run("-m", "l2d", "list")
    assert "The plugin broken did not load (ModuleNotFoundError" in ended.stderr
    assert (ended.returncode, "lova" in ended.stdout) == (0, True)


def test_two_parts_with_one_name_and_a_part_that_is_missing():
    plugin(
        "rival",
        "import l2d\n@l2d.hookimpl\ndef l2d_register(registry):\n"
        "    registry.add('rule', 'bayes', 'rival:Bayes')\n"
        "    registry.add('rule', 'lost', 'rival:Lost')\n",
    )
    clash, lost = (run("-m", "l2d", "list", "rule", name) for name in ("bayes", "lost"))
    assert (clash.returncode, lost.returncode) == (2, 2)
    assert "registered by both rival and l2d" in clash.stderr
    assert "The rule lost did not load (AttributeError" in lost.stderr
