"""Kill real servers under load: `python tests/killing.py [KILLS]`, under .ci/postgres.

It ends with an AssertionError if a returned decision, an accepted case or an answer is lost or
changed, a capacity is passed, or two reviewers get one case.
"""

import contextlib
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import queues

import l2d

CLIENTS = 4


def trial(run, store, kills, replicas):
    capacity, returned, addresses, done = 20 * kills, {}, [None] * replicas, threading.Event()
    seats = [f"{name},{capacity},,99" for name in ("ann", "bob")]
    seats += [f"reviewer {number},,100," for number in range(CLIENTS)]
    Path("roster.csv").write_text("\n".join(["expert,capacity,min_size,max_size", *seats]))
    flags = [
        "--store",
        store,
        "--roster",
        "roster.csv",
        "--expected",
        3 * capacity,
        "--lease",
        1000,
        "--period",
        "month",
    ]
    cases, fresh = queues.world(2000, 1)[0], itertools.count()

    accepted, handed, answered, failures = set(), [], {}, Counter()

    def post(client, rng, path, body):
        """The decisions of whichever replica answers first, or none if the trial ends before."""
        while not done.is_set():
            try:
                reply = client.post(f"{rng.choice(addresses)}/v1/{path}", json=body)
                return reply.raise_for_status().json()["decisions"]
            except httpx.TransportError:
                failures[path] += 1
                time.sleep(0.02)
        return []

    def load(seed):
        """New cases and repeats to decide, a case for the queue, and a reviewer's turn."""
        rng, expert = random.Random(seed), f"reviewer {seed}"
        with httpx.Client(timeout=30, trust_env=False) as client:
            while not done.is_set():
                latest = next(fresh)
                sent = [cases[n % 2000] | {"case": n} for n in (latest, rng.randint(0, latest + 3))]
                for decision in post(client, rng, "decisions", {"cases": sent}):
                    assert returned.setdefault(decision["id"], decision) == decision
                queued = [cases[latest % 2000] | {"case": f"queued {latest}", "size": 100}]
                accepted.update(
                    each["id"] for each in post(client, rng, "cases", {"cases": queued})
                )
                for taken in post(client, rng, "next", {"expert": expert}):
                    handed.append(taken["id"])
                    said = {
                        "id": taken["id"],
                        "expert": expert,
                        "answer": rng.choice(["no", "yes"]),
                    }
                    if post(client, rng, "answers", {"answers": [said]}):
                        answered[said["id"]] = expert, said["answer"]

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(CLIENTS) as pool:
        processes = [None] * replicas

        def start(i):
            processes[i], addresses[i] = stack.enter_context(queues.served(run, *flags))

        for i in range(replicas):
            start(i)
        clients = [pool.submit(load, seed) for seed in range(CLIENTS)]
        try:
            for kill in range(kills):
                before, deadline = len(returned), time.monotonic() + 60
                while len(returned) < before + 15 and time.monotonic() < deadline:
                    time.sleep(0.01)
                time.sleep(random.uniform(0, 0.1))
                processes[kill % replicas].kill()
                if kill < kills - 1:
                    start(kill % replicas)
        finally:
            done.set()
        for client in clients:
            client.result()
    stored = l2d.log(store)
    kept = dict(zip(stored["case"], stored["who"], strict=True))
    assert len(kept) == len(stored["case"])
    assert all(kept[name] == (each["expert"] or "") for name, each in returned.items())
    loads = Counter(who for who in kept.values() if who in ("ann", "bob"))
    assert max(loads.values()) <= capacity
    assert accepted <= kept.keys() and len(handed) == len(set(handed)) and answered
    final = dict(zip(stored["case"], stored["final_label"], strict=True))
    assert all((kept[name], final[name]) == reply for name, reply in answered.items())
    counts = {"returned": len(returned), "queued": len(accepted), "answered": len(answered)}
    return counts | {"stored": len(kept), "failed calls": failures.total(), **loads}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        trained = l2d.train(dataset=queues.review_log(2000), **queues.ROLES, learner="linear")
        for kind, count in (("sqlite", 1), ("postgresql", 2)):
            with queues.empty_store(kind, folder) as url:
                found = trial(trained.path, url, int(sys.argv[1]) if sys.argv[1:] else 50, count)
                print(f"{kind}, {count} at once: {found}", flush=True)
