"""The wheel and plugins, installed with pip and with no network."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

import logs
import pytest

ROOT = Path(__file__).parents[1]
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation"]

# Where an extra's packages may be imported. Everything else runs on the plain install.
EXTRAS = {
    "serve": ("l2d/serving/",),
    "pretrained": ("plugins/backbones/timm_models.py",),
    "slurm": ("l2d/sweeps/slurm.py",),
    "track": ("plugins/callbacks/",),
}
MAIN_JOB = """
import sys, l2d, l2d_plugins
roles = {"id": "case", "label": "truth", "answer": ["ann", "bob"]}
run = l2d.train(dataset="log.csv", **roles, learner="linear")
l2d.predict(run, "log.csv", out="queue.csv")
l2d.monitor(run, "log.csv", out="page.html")
if sys.argv[1] == "True":
    with l2d.Router(run, store="decisions.db") as router:
        router.decide({"case": "a", "amount": 1900, "score": 0.4, "region": "west"})
print(l2d.__file__, l2d_plugins.__file__)
"""


def pip(*args):
    subprocess.run([sys.executable, "-m", "pip", *map(str, args), *OFFLINE], check=True)


def run(*args):
    """Python, with the folder `site` ahead of what is installed."""
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, env=environment)


@pytest.mark.slow
def test_the_wheel_from_a_git_url_holds_every_file_and_runs():
    files = set()
    for folder, package in (("l2d", "l2d"), ("plugins", "l2d_plugins")):
        copy = shutil.copytree(
            ROOT / folder, Path("source", folder), ignore=lambda *_: ["__pycache__"]
        )
        files |= {
            f"{package}/{p.relative_to(copy).as_posix()}" for p in copy.rglob("*") if p.is_file()
        }
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, "source")
    git = ["git", "-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All", "--no-gpg-sign"]):
        subprocess.run([*git, *command], check=True)
    pip("wheel", f"git+{Path('source').resolve().as_uri()}")
    (wheel,) = Path().glob("l2d-*.whl")
    assert files <= set(zipfile.ZipFile(wheel).namelist())
    pip("install", "--target", "site", wheel)
    logs.write("log.csv", logs.review_log(200))
    ended = run("-c", MAIN_JOB, str(find_spec("alembic") is not None))
    assert ended.stdout.count(str(Path("site").resolve())) == 2, ended.stderr
    assert len(logs.read("queue.csv")) == 200
    assert "<html" in Path("page.html").read_text(encoding="utf-8")


def test_every_imported_package_is_declared():
    def names(requirements):
        return {re.match(r"[\w.-]+", each)[0].lower().replace("_", "-") for each in requirements}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    providers, undeclared = packages_distributions() | {"starlette": ["fastapi"]}, []
    for file in (*ROOT.glob("l2d/**/*.py"), *ROOT.glob("plugins/**/*.py")):
        declared, path = names([*project["dependencies"], "l2d"]), file.relative_to(ROOT).as_posix()
        for extra, places in EXTRAS.items():
            if path.startswith(places):
                declared |= names(project["optional-dependencies"][extra])
        for node in ast.walk(ast.parse(file.read_bytes())):
            modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            for top in {each.partition(".")[0] for each in modules} - sys.stdlib_module_names:
                if not names(providers.get(top, [top])) & declared:
                    undeclared.append(f"{path}: {top}")
    assert undeclared == []


@pytest.mark.slow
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
