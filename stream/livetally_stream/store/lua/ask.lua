#!lua flags=allow-oom
-- Hands out the best of some items, preferring those that the fewest others are working on.
-- An item's score is the time until which it is busy. Each hand-out adds to it, and each answer
-- takes as much off. It runs in a full Redis too: the set is small, and its members expire.
-- ARGV: how many to hand out, the seconds that one lasts, whether to take only idle items, then the
-- items, best first.

local asked, wanted, seconds = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[2])
local now = tonumber(redis.call('TIME')[1])
redis.call('ZREMRANGEBYSCORE', asked, '-inf', now)

local function busy_until(item) return tonumber(redis.call('ZSCORE', asked, item)) or now end

local candidates = {}
for place = 4, #ARGV do
  local workers = math.ceil((busy_until(ARGV[place]) - now) / seconds)
  if workers == 0 or ARGV[3] == '0' then candidates[#candidates + 1] = {workers, place} end
end
table.sort(candidates, function(a, b) return a[1] < b[1] or a[1] == b[1] and a[2] < b[2] end)

local chosen = {}
for k = 1, math.min(wanted, #candidates) do
  chosen[k] = ARGV[candidates[k][2]]
  redis.call('ZADD', asked, busy_until(chosen[k]) + seconds, chosen[k])
end
return chosen
