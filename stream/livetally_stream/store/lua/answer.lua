#!lua
-- Lets a player's first answer on each item that they hold stand, whichever replica it came to.
-- A held item's score is the microsecond at which its clock started. An answer replaces that with a
-- negative number, which holds the answer's digest and the milliseconds that it took.
-- ARGV: a bound on those milliseconds, and then pairs of an item and a digest.
-- Replies, for each pair, with the digest and the milliseconds that stand, or nil if it is not held.

local held, bound, time = KEYS[1], tonumber(ARGV[1]), redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local function score_of(item) return tonumber(redis.call('ZSCORE', held, item)) end

local count = 0 -- answers that come together share their time equally
for at = 2, #ARGV, 2 do
  if (score_of(ARGV[at]) or 0) > 0 then count = count + 1 end
end

local replies = {}
for at = 2, #ARGV, 2 do
  local score = score_of(ARGV[at])
  if score and score > 0 then
    local took = math.min(math.floor(math.max(now - score, 0) / 1000 / count), bound - 1)
    score = -1 - ARGV[at + 1] * bound - took
    redis.call('ZADD', held, score, ARGV[at])
  end
  replies[at / 2] = score and {math.floor((-1 - score) / bound), (-1 - score) % bound} or false
end

-- The time so far went into these answers, so the clocks of the other items start again.
if count > 0 then
  for place, item in ipairs(redis.call('ZRANGE', held, '(0', '+inf', 'BYSCORE')) do
    redis.call('ZADD', held, now + place, item)
  end
end
return replies
