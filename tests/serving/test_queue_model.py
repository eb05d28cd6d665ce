"""Random days at the queue, held against a plain model of docs/working-day.md."""

import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest
import queues
from marks import slow

import l2d

NINE = datetime(2025, 7, 1, 9, tzinfo=UTC)
TEAM, PACE, LEASE = ("ann", "bob"), 5, 20
ROSTER = [{"expert": name, "pace": PACE} for name in TEAM]


@dataclass
class Case:
    """Times are minutes after nine. The model is so unsure that either expert is worth asking."""

    fields: dict
    due: float
    label: str
    holder: str | None = None
    lease: float = 0
    reviewer: str | None = None
    out: set = field(default_factory=set)
    took: set = field(default_factory=set)
    said: dict = field(default_factory=dict)
    settlements: int = 0

    @property
    def status(self):
        return "final" if self.settlements else "assigned" if self.holder else "waiting"

    def listens_to(self, who):
        """Its holder, or one whose lease ran out while nobody else holds it."""
        return self.holder == who or (self.status == "waiting" and who in self.took)


class Day:
    """Each step goes to the router and to the model. With a store, the router may restart."""

    def __init__(self, run, store, seed):
        self.open = lambda: l2d.Router(run, roster=ROSTER, due="due", lease=LEASE, store=store)
        self.router, self.store, self.rng = self.open(), store, random.Random(seed)
        self.cases, self.minute, self.cursor = {}, 0.0, 0
        self.unread = set()

    @property
    def now(self):
        return NINE + timedelta(minutes=self.minute)

    def pick(self):
        """A case and an expert, who is often its holder."""
        held = [name for name, case in self.cases.items() if case.holder]
        name = self.rng.choice(held if held and self.rng.random() < 0.7 else list(self.cases))
        case = self.cases[name]
        return name, case, self.rng.choice([*TEAM, *[case.holder] * 2 * bool(case.holder)])

    def settle(self, name):
        self.cases[name].settlements += 1
        self.cases[name].holder = None
        self.unread.add(name)

    def submit(self):
        name, due = f"c{len(self.cases)}", self.minute + self.rng.choice([3.25, 12.25, 90.25])
        fields = {"case": name, "x": 0.8, "lang": "en", "size": 1}
        fields["due"] = NINE + timedelta(minutes=due)
        self.cases[name] = Case(fields, due, self.router.submit(fields, self.now)["prediction"])

    def retry(self):
        _, case, _ = self.pick()
        assert self.router.submit(case.fields, self.now)["status"] == case.status

    def next(self):
        who = self.rng.choice(TEAM)
        possible = [
            name
            for name, case in self.cases.items()
            if case.status == "waiting" and who not in case.out and self.minute + PACE < case.due
        ]
        taken = self.router.next(who, self.now)
        assert taken["id"] in possible if possible else taken is None
        if taken:
            case = self.cases[taken["id"]]
            case.holder, case.lease = who, self.minute + LEASE + 0.125
            case.took.add(who)

    def skip(self):
        name, case, who = self.pick()
        self.router.skip(name, who, self.now)
        if case.holder == who:
            case.holder = None
            case.took.remove(who)
            case.out.add(who)

    def answer(self):
        name, case, who = self.pick()
        answer = case.said.get(who, self.rng.choice(["no", "yes"]))
        self.router.answer(name, who, answer, self.now)
        if who not in case.said and case.listens_to(who):
            case.label, case.reviewer = answer, who
            self.settle(name)
        case.said[who] = answer
        case.out.add(who)

    def correct(self):
        answered = [(name, who) for name, case in self.cases.items() for who in case.said]
        for name, who in self.rng.sample(answered[-4:], min(len(answered), 1)):
            case = self.cases[name]
            case.said[who] = {"no": "yes", "yes": "no"}[case.said[who]]
            self.router.correct(name, who, case.said[who], self.now)
            if case.listens_to(who) or (case.reviewer == who and self.minute < case.due):
                case.label, case.reviewer = case.said[who], who
                self.settle(name)

    def wait(self, minutes=None):
        self.minute += minutes or self.rng.choice([1, 1, 4, 25])
        for name, case in self.cases.items():
            if case.lease < self.minute:
                case.holder = None
            if case.due < self.minute and not case.settlements:
                self.settle(name)

    def restart(self):
        if self.store:
            self.router.close()
            self.router = self.open()

    def follow(self):
        """A reader of the cursor sees each label that was settled since it last looked, once."""
        page = self.router.settled(self.cursor, self.now)
        labels = sorted((each["id"], each["prediction"]) for each in page["decisions"])
        assert labels == sorted((name, self.cases[name].label) for name in self.unread)
        self.cursor, self.unread = page["cursor"], set()

    def look(self, name=None):
        case = self.cases[name := name or self.pick()[0]]
        found = self.router.decision(name, self.now)
        assert (found["status"], found["expert"]) == (case.status, case.holder)
        assert found["prediction"] == case.label
        assert found["reviewed_by"] == [case.reviewer] * bool(case.reviewer)
        assert found["unreviewed"] == (case.status == "final" and not case.reviewer)


DAYS = [
    ("memory", 0),
    *(slow(kind, seed) for kind in ("memory", "sqlite") for seed in range(1, 11)),
    slow("postgresql", 11),
]


@pytest.mark.parametrize(("kind", "seed"), DAYS)
def test_no_case_is_lost_or_held_twice_and_each_is_settled(run, tmp_path, kind, seed):
    with queues.empty_store(kind.replace("memory", "sqlite"), tmp_path) as url:
        day = Day(run, None if kind == "memory" else url, seed)
        usual = [day.submit, day.next, day.next, day.answer, day.wait, day.look]
        steps = [*usual * 3, *[day.skip, day.correct, day.follow, day.retry] * 2]
        day.submit()
        for number in range(1, 150):
            day.rng.choice(steps)() if number % 75 else day.restart()
        day.wait(91)
        day.follow()
        for name in day.cases:
            day.look(name)
        final = [each["id"] for each in day.router.settled(0, day.now)["decisions"]]
        day.router.close()
        assert sorted(final) == sorted(day.cases)
        if day.store:
            log = l2d.log(url)
            logged = {
                row for row in zip(log["case"], log["who"], log["said"], strict=True) if row[2]
            }
            assert logged == {(n, *each) for n, c in day.cases.items() for each in c.said.items()}
