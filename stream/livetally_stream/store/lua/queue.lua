#!lua flags=allow-oom
-- Changes a sorted set that keeps its members in the order in which they joined.
-- ARGV: the most members, past which the oldest go; the milliseconds until it expires, or 0; how
-- many members leave; those; and then the ones that join. A score is the microsecond of joining.

local key, most, lifetime, leaving = KEYS[1], tonumber(ARGV[1]), ARGV[2], tonumber(ARGV[3])
for at = 4, 3 + leaving do redis.call('ZREM', key, ARGV[at]) end

local time, top = redis.call('TIME'), redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
local last = math.max(tonumber(top) or 0, time[1] * 1000000 + time[2])
for at = 4 + leaving, #ARGV do
  last = last + 1
  redis.call('ZADD', key, 'NX', last, ARGV[at])
end
for _, oldest in ipairs(redis.call('ZRANGE', key, 0, -most - 1)) do redis.call('ZREM', key, oldest) end
if lifetime ~= '0' then redis.call('PEXPIRE', key, lifetime) end
