"""A small simulated queue with a known truth, stores to keep it in, and real servers of it."""

import contextlib
import os
import re
import subprocess
import sys
import uuid

import numpy as np
import pytest

TEAM = ["ann", "bob", "cy"]
ROLES = {"id": "case", "label": "truth", "reviewer": "who", "answer": "said"}


def skill(who, lang):
    """Ann is best in English and Bob in Spanish."""
    return {"ann": 0.95 if lang == "en" else 0.7, "bob": 0.95 if lang == "es" else 0.7, "cy": 0.85}[
        who
    ]


def world(n, seed):
    """Cases as dicts, and their truths."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    x, lang = rng.normal(1.6 * y).round(4), rng.choice(["en", "es"], n)
    cases = [
        {"case": f"{seed}-{i}", "x": float(x[i]), "lang": str(lang[i]), "size": 1 + i % 7}
        for i in range(n)
    ]
    return cases, [["no", "yes"][k] for k in y]


def reply(who, case, truth, rng):
    right = rng.random() < skill(who, case["lang"])
    return truth if right else {"no": "yes", "yes": "no"}[truth]


def columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def review_log(n, seed=0):
    rng, rows = np.random.default_rng(seed + 100), []
    for case, truth in zip(*world(n, seed), strict=True):
        who = str(rng.choice(TEAM))
        rows.append(case | {"who": who, "said": reply(who, case, truth, rng), "truth": truth})
    return columns(rows)


def roster(**capacities):
    return [{"expert": name, "capacity": capacity} for name, capacity in capacities.items()]


@contextlib.contextmanager
def empty_store(kind, folder, encoding="UTF8"):
    """Its URL."""
    sa = pytest.importorskip("sqlalchemy", reason="needs the extra serve")
    if kind == "sqlite":
        yield f"sqlite:///{folder}/store.db"
        return
    if not (server := os.environ.get("L2D_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL: run the tests under .ci/postgres")
    url, name = sa.make_url(server), f"test_{uuid.uuid4().hex}"
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT"
    )
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@contextlib.contextmanager
def served(*args):
    """`l2d serve` on a free port of loopback: its process and its address."""
    command = [sys.executable, "-m", "l2d", "serve", *map(str, args), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if found := re.search(r"http://127\.0\.0\.1:\d+", line):
                    break
            else:
                raise AssertionError("".join(lines))
            yield process, found[0]
        finally:
            process.kill()
