"""Three workers take good, repeated and damaged uploads through every fault, and nothing is lost or doubled.

The seed decides the uploads and the order of the faults; which worker or broker a fault hits is left to the race.
TRACEDOCK_CHAOS_UPLOADS makes the cluster's run a long one, and TRACEDOCK_CHAOS_SEED gives other runs.
"""

import os
import time
from collections import Counter, defaultdict

import pytest

from support.chaos.checks import check_archive, check_messages, check_orderly_end, check_rows
from support.chaos.cluster_faults import BROKER_FAULTS, CLUSTER_FAULTS
from support.chaos.faults import FAULTS, SINGLE_BROKER_FAULTS
from support.chaos.system import Plan, running

SEED = int(os.environ.get("TRACEDOCK_CHAOS_SEED", "1"))
UPLOADS = int(os.environ.get("TRACEDOCK_CHAOS_UPLOADS", "0"))
LONG_BATCH = 55  # which makes a round of just over 2,000 uploads
RECOVERY_TARGET = 30  # seconds
# Each of the others would add 20 s to the short form.
SHORT_BROKER_FAULTS = {"leader killed in an upload", "leader frozen at the event"}

pytestmark = pytest.mark.plain_only


def survive(chaos, faults, uploads=1):
    """Applies rounds of all faults until that many uploads are sent. Returns the recovery times by fault."""
    started = time.monotonic()
    recoveries = defaultdict(list)
    while len(chaos.expected) < uploads:
        for name in chaos.rng.sample(list(faults), len(faults)):
            print(f"{time.monotonic() - started:6.1f} s  {name}: ", end="", flush=True)
            faults[name](chaos)
            chaos.recover()
            print(f"recovered in {max(chaos.recoveries):.1f} s")
            recoveries[name] += chaos.recoveries
            chaos.recoveries.clear()
    for name in faults:
        print(f"{max(recoveries[name]):6.1f} s at worst, of {len(recoveries[name])}, to recover from: {name}")

    check_orderly_end(chaos)
    seconds = time.monotonic() - started
    check_rows(chaos)
    repeats = check_messages(chaos)
    drafts = check_archive(chaos)
    takeovers = chaos.logged("taken over;")
    assert min(repeats, takeovers, drafts) > 0
    statuses = Counter(chaos.db.column("SELECT status FROM upload"))
    print(f"seed {SEED}: {len(chaos.expected)} uploads {dict(statuses)},")
    print(f"{takeovers} takeovers, {repeats} repeated events, {drafts} drafts left, {seconds:.0f} s")
    return recoveries


@pytest.mark.long
def test_nothing_is_lost_or_doubled_on_one_broker(own_stack, tmp_path):
    with running(Plan(cluster=False, seed=SEED, session_ms=1000), own_stack, tmp_path) as chaos:
        survive(chaos, SINGLE_BROKER_FAULTS)


@pytest.mark.long
@pytest.mark.timeout(900 + UPLOADS)
def test_nothing_is_lost_or_doubled_on_a_cluster(own_stack, tmp_path):
    """Only the long form, which has the default session timeout, judges the time to recover."""
    (own_stack.directory / "postgres.extra.conf").write_text("fsync = on\n")
    plan = (
        Plan(cluster=True, seed=SEED, batch=LONG_BATCH) if UPLOADS else Plan(cluster=True, seed=SEED, session_ms=2000)
    )
    left_out = set() if UPLOADS else set(BROKER_FAULTS) - SHORT_BROKER_FAULTS
    faults = {name: fault for name, fault in (FAULTS | CLUSTER_FAULTS).items() if name not in left_out}
    with running(plan, own_stack, tmp_path) as chaos:
        assert chaos.db.one("SELECT current_setting('fsync'), sync_state FROM pg_stat_replication") == ("on", "sync")
        recoveries = survive(chaos, faults, max(UPLOADS, 1))
    if UPLOADS:
        assert {name: max(times) for name, times in recoveries.items() if max(times) > RECOVERY_TARGET} == {}
