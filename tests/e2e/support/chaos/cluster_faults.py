"""Faults that a cluster should ride out: loading goes on while the broker or the primary is still away."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

from confluent_kafka.admin import AdminClient

from support import proxy
from support.chaos.faults import CHUNK_FETCH, EVENT, OFFSET_COMMIT, THIRD_CHUNK, Fault
from support.chaos.system import Chaos
from support.kafka import PATIENCE, eventually
from support.stack import BROKERS

# Takes a broker away for the length of a block.
Outage = Callable[[Chaos, str], AbstractContextManager[None]]


def await_replicas(chaos: Chaos) -> None:
    """Or the next fault would be a second one at the same time."""
    admin = AdminClient({"bootstrap.servers": chaos.stack.brokers, "log_level": 0})

    def in_sync() -> bool:
        cluster = admin.list_topics(timeout=PATIENCE)
        partitions = [partition for topic in cluster.topics.values() for partition in topic.partitions.values()]
        return {len(cluster.brokers), *(len(partition.isrs) for partition in partitions)} == {len(BROKERS)}

    eventually(in_sync, "every replica to catch up")


@contextmanager
def stopped(chaos: Chaos, broker: str) -> Iterator[None]:
    chaos.stack.stop(broker)
    yield
    chaos.stack.start(broker)
    await_replicas(chaos)


@contextmanager
def killed(chaos: Chaos, broker: str) -> Iterator[None]:
    os.kill(chaos.stack.pid(broker), signal.SIGKILL)
    with stopped(chaos, broker):
        yield


@contextmanager
def frozen(chaos: Chaos, broker: str) -> Iterator[None]:
    """Its connections stay open. It wakes as a former leader, with requests still waiting for it."""
    os.kill(chaos.stack.pid(broker), signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(chaos.stack.pid(broker), signal.SIGCONT)
    await_replicas(chaos)


def lose_broker(outage: Outage, message: bytes, chaos: Chaos) -> None:
    """Hits the broker that the message is for: a partition's leader, or the group's coordinator."""
    with ExitStack() as lasting:
        with chaos.kafka.trap(message, named=message != THIRD_CHUNK) as trap, chaos.sending():
            broker = BROKERS[chaos.kafka.server_ports.index(trap.wait().server_port)]
            chaos.start_clock()
            lasting.enter_context(outage(chaos, broker))
            trap.released.set()
            chaos.send()  # an uploader that starts before the cluster has noticed
        chaos.recover()


def restart_in_turn(chaos: Chaos) -> None:
    for broker in BROKERS:
        chaos.start_clock()
        with ExitStack() as lasting:
            with chaos.sending():
                lasting.enter_context(stopped(chaos, broker))
            chaos.send()
            chaos.recover()


def fail_over(chaos: Chaos) -> None:
    chaos.db.close()
    chaos.start_clock()
    chaos.stack.promote()


def promote_during_copy(chaos: Chaos) -> None:
    with chaos.caught(chaos.postgres, proxy.COPY_DATA) as link:
        assert chaos.in_transaction(link)
        fail_over(chaos)
    chaos.recover()
    chaos.stack.start("standby")


def waiting_for_standby(chaos: Chaos) -> set[int]:
    return set(chaos.db.column("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))


def lose_visible_commit(chaos: Chaos) -> None:
    """A COMMIT that is cut off while it waits for the standby can be read, until a failover takes it back."""
    chaos.recover()
    with chaos.caught(chaos.postgres, proxy.COMMIT, [chaos.files.good_file()]) as link:
        backend = chaos.db.value("SELECT pid FROM pg_stat_activity WHERE client_port = %s", link.port)
        chaos.stack.stop("standby")
    eventually(lambda: backend in waiting_for_standby(chaos), "the COMMIT to wait")
    chaos.db.execute("SELECT pg_terminate_backend(%s)", backend)
    eventually(lambda: chaos.db.value("SELECT count(*) FROM upload") == len(chaos.expected), "the commit to show")
    eventually(lambda: waiting_for_standby(chaos) - {backend} or chaos.all_finished(), "the worker to find it")
    assert not chaos.all_finished(), "an event was published for a commit that the standby lacks"
    fail_over(chaos)
    chaos.recover()
    chaos.stack.start("standby")


BROKER_FAULTS: dict[str, Fault] = {
    f"{role} {outage.__name__} {moment}": partial(lose_broker, outage, message)
    for outage in (killed, frozen)
    for role, moment, message in [
        ("leader", "in an upload", THIRD_CHUNK),
        ("leader", "in the fetch", CHUNK_FETCH),
        ("leader", "at the event", EVENT),
        ("coordinator", "at the offset", OFFSET_COMMIT),
    ]
}
CLUSTER_FAULTS: dict[str, Fault] = {
    **BROKER_FAULTS,
    "rolling restart": restart_in_turn,
    "promotion in COPY": promote_during_copy,
    "promotion after a COMMIT that the standby lacks": lose_visible_commit,
}
