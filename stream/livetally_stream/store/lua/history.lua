#!lua
-- Puts a sample in its slot of each span's sorted set, and drops the oldest past the span's size.
-- KEYS are checkpoint, last_answered, and then the spans. ARGV has a slot, a size and a sample for each.

local instance, inactive_before = unpack(ARGV, 1, 2)
if redis.call('HGET', KEYS[1], 'instance') ~= instance then return end -- deleted meanwhile
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', '(' .. inactive_before)
for at = 3, #KEYS do
  local slot, size, sample = unpack(ARGV, 3 * at - 6, 3 * at - 4)
  redis.call('ZREMRANGEBYSCORE', KEYS[at], slot, slot)
  redis.call('ZADD', KEYS[at], slot, sample)
  for _, old in ipairs(redis.call('ZRANGE', KEYS[at], 0, -1 - size)) do redis.call('ZREM', KEYS[at], old) end
end
