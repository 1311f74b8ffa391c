"""How topics are replicated, and what is said about those that are not."""

import json
from contextlib import closing

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from support.kafka import PATIENCE, Pipeline, eventually
from support.recordings import chunked_trace


def review(pipeline, *flags):
    done = pipeline.run("topics", "--json", *flags)
    topics = map(json.loads, done.stdout.splitlines())
    return [(topic["replicas"], topic["min_insync_replicas"]) for topic in topics], done.stderr


def test_one_broker_gives_one_replica_and_a_warning_only_if_more_are_asked_for(pipeline):
    assert review(pipeline) == ([(1, 1)] * 5, "")
    warning = f"topic {pipeline.topic('chunks')} has 1 replica, not 3"
    assert warning in review(pipeline, "--replication-factor", "3")[1]
    assert warning in pipeline.worker("--replication-factor", "3").log


@pytest.mark.long
@pytest.mark.plain_only
def test_a_cluster_gives_three_replicas_even_while_a_broker_is_down(own_stack, db, tmp_path):
    stack = own_stack.up(cluster=True)
    admin = AdminClient({"bootstrap.servers": stack.brokers, "log_level": 0})
    with closing(Pipeline(stack.brokers, db.url, tmp_path)) as old:
        made = admin.create_topics([NewTopic(old.topic("uploads"), 1, 1), NewTopic(old.topic("chunks"), 1, 3)])
        for future in made.values():
            future.result(PATIENCE)
        eventually(lambda: review(old)[0] == [(1, 1), (3, 1), (3, 2), (3, 2), (3, 2)], "the brokers to know the topics")
        warnings = review(old)[1].splitlines()
        assert len(warnings) == 2
        assert f"{old.topic('uploads')} has 1 replica, not 3" in warnings[0]
        assert f"{old.topic('chunks')} has min.insync.replicas=1" in warnings[1]

    stack.stop("kafka-3")
    eventually(lambda: len(admin.list_topics(timeout=PATIENCE).brokers) == 2, "the broker to be missed")
    with closing(Pipeline(stack.brokers, db.url, tmp_path)) as new:
        new.run("topics")
        eventually(lambda: review(new)[0] == [(3, 2)] * 5, "the brokers to know the topics")
        assert new.upload(chunked_trace("draw"))["status"] == "queued"
