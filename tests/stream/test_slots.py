"""Where a project's keys lie among a Cluster's slots."""

from collections import Counter

from hypothesis import example, given
from hypothesis import strategies as st
from redis.crc import key_slot

from livetally_stream.store.keys import PartitionKeys, ProjectKeys
from tests.properties import examples

names = st.from_regex(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", fullmatch=True)


def shard_of(keys, shards):
    [slot] = {key_slot(key.encode()) for key in keys}
    return slot * shards // 16384


def loads(name, partitions, shards):
    return Counter(shard_of(PartitionKeys.of(name, at), shards) for at in range(partitions))


@examples(200)
@given(names, st.integers(2, 64))
@example("39296", 8)  # the last slot
def test_three_shards_hold_the_shared_keys_and_two_halves(name, partitions):
    found = loads(name, partitions, 3)
    assert shard_of(ProjectKeys.of(name), 3) not in found
    assert sorted(found.values()) == [partitions // 2, (partitions + 1) // 2]


@examples(100)
@given(names, st.integers(2, 12), st.sampled_from([16, 24, 32, 64, 128]))
def test_no_shard_of_any_cluster_has_much_over_its_part(name, shards, partitions):
    assert max(loads(name, partitions, shards).values()) <= 1.5 * partitions / shards + 2


def test_the_tags_are_those_of_the_stored_format():
    assert [PartitionKeys.of("pets", at).checkpoint for at in range(2)] == [
        "livetally:{56792}:pets:0:meta",
        "livetally:{3130}:pets:1:meta",
    ]
