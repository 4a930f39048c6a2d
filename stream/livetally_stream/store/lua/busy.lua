#!lua flags=no-writes
-- Counts those who are working on each item. ARGV: the seconds that a hand-out lasts, then the items.

local now, counts = tonumber(redis.call('TIME')[1]), {}
for at = 2, #ARGV do
  local busy_until = tonumber(redis.call('ZSCORE', KEYS[1], ARGV[at])) or now
  counts[at - 1] = math.max(math.ceil((busy_until - now) / ARGV[1]), 0)
end
return counts
