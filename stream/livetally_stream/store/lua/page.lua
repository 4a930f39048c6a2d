#!lua flags=no-writes
-- Returns up to `count` members of a sorted set, with their scores. They start `skip` places after
-- the given score and member, which need not be there, and end at the score `last`.
-- It costs the same however far into the set that is.

local key, score, member, last, skip, count = KEYS[1], unpack(ARGV)

local function is_after(one, other) -- Lua's own comparison follows the locale
  for at = 1, math.min(#one, #other) do
    if one:byte(at) ~= other:byte(at) then return one:byte(at) > other:byte(at) end
  end
  return #one > #other
end

local low = redis.call('ZCOUNT', key, '-inf', '(' .. score)
local high = member == '' and low or redis.call('ZCOUNT', key, '-inf', score)
while low < high do
  local middle = math.floor((low + high) / 2)
  if is_after(redis.call('ZRANGE', key, middle, middle)[1], member) then high = middle else low = middle + 1 end
end
local first = low + skip
local stop = math.min(first + count, redis.call('ZCOUNT', key, '-inf', last))
return first < stop and redis.call('ZRANGE', key, first, stop - 1, 'WITHSCORES') or {}
