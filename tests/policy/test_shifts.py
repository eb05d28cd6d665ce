"""Shifts against a walk through each real minute, over midnight and changes of clocks."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from l2d.core.clock import Shift

# The day before the clocks change: by an hour, by half of one, at midnight, and not at all.
EVES = [
    ("Europe/Berlin", "2025-03-29"),
    ("Europe/Berlin", "2025-10-25"),
    ("Australia/Lord_Howe", "2025-04-05"),
    ("Australia/Lord_Howe", "2025-10-04"),
    ("America/Santiago", "2025-04-05"),
    ("America/Santiago", "2025-09-06"),
    ("Asia/Kathmandu", "2025-07-01"),
]
# In minutes after midnight, and most of them near those changes.
ENDS = [*range(0, 225, 15), 360, 540, 1020, 1320, 1380, 1410, 1425]


@pytest.mark.parametrize(("name", "eve"), EVES)
def test_a_shift_runs_from_when_the_clock_reaches_its_start_until_it_reaches_its_end(name, eve):
    zone, rng = ZoneInfo(name), np.random.default_rng(0)
    first = datetime.fromisoformat(eve).replace(tzinfo=zone).astimezone(UTC)
    moments = [first + timedelta(minutes=minute) for minute in range(4 * 1440)]
    clocks = np.array([each.astimezone(zone).replace(tzinfo=None) for each in moments], "M8[m]")
    reached = np.maximum.accumulate(clocks.astype(int))
    for _ in range(8):
        spans = [rng.choice(ENDS, 2, replace=False) for _ in range(rng.integers(1, 4))]
        text = "|".join("-".join(f"{t // 60}:{t % 60:02}" for t in span) for span in spans)
        shift = Shift.parse(text, "")
        assert Shift.parse(shift.spelled(), "") == shift
        works = np.any([(reached - a) % 1440 < (b - a) % 1440 for a, b in spans], 0)
        for minute in [*range(1380, 1700, 15), *rng.integers(2880, size=5).tolist()]:
            now, off = moments[minute].timestamp(), np.flatnonzero(~works[minute:])
            assert shift.left(now, zone) == (off[0] if len(off) else np.inf), (text, minute)
            for length in (20, 1440):
                meets = shift.meets(now, now + 60 * length, zone)
                assert meets == works[minute : minute + length].any(), (text, minute, length)
