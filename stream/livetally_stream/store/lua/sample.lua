#!lua flags=no-writes
-- Returns up to `count` members with scores from `low` to `high`, evenly spaced from a random
-- `start` between 0 and 1. It costs the same however many there are.

local key, low, high, count, start = KEYS[1], unpack(ARGV)
local first = redis.call('ZCOUNT', key, '-inf', '(' .. low)
local size = redis.call('ZCOUNT', key, low, high)
local taken, members = math.min(count, size), {}
for k = 1, taken do
  local rank = first + math.min(math.floor((k - 1 + start) * size / taken), size - 1)
  members[k] = redis.call('ZRANGE', key, rank, rank)[1]
end
return members
