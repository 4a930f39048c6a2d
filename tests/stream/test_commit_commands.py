"""The commands that a commit sends packed arrive as they were given."""

import random

import pytest

from livetally_stream.store.commit import Commit


@pytest.mark.parametrize("count", [0, 1, 500, 9001])
def test_fields_and_scores_arrive_exactly(service, project, count):
    rng, redis, commit = random.Random(0), service.connection.redis, Commit.to(project)
    names = [f"é\0{number}" for number in range(count)]
    values = [rng.randbytes(rng.choice([0, 1, 300])) for _ in names]
    scores = [rng.choice([rng.random(), -rng.getrandbits(43), 1e8]) for _ in names]
    commit.set_fields(f"{project}:hash", names, values)
    commit.set_scores(f"{project}:set", names, scores)
    commit.set_scores(f"{project}:set", names, [7] * count, "NX")
    commit.run(service.connection)

    members = [*map(str.encode, names)]
    assert redis.hgetall(f"{project}:hash") == dict(zip(members, values, strict=True))
    found = redis.zrange(f"{project}:set", 0, -1, withscores=True)
    assert dict(found) == dict(zip(members, scores, strict=True))
