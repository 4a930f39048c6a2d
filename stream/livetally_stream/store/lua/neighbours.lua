#!lua flags=no-writes
-- Finds the cards at and on either side of some places in rings, which share one sorted set.
-- ARGV: pairs of a ring's prefix and a place in it. Replies with each card once, and its prefix.

local key, seen, found = KEYS[1], {}, {}

local function take(from, to, count, ...)
  local cards = redis.call('ZRANGE', key, from, to, 'BYLEX', 'LIMIT', 0, count, ...)
  for _, card in ipairs(cards) do
    if not seen[card] then seen[card], found[#found + 1] = true, card end
  end
  return #cards
end

for at = 1, #ARGV, 2 do
  local first, last, place = '[' .. ARGV[at], '(' .. ARGV[at] .. '\255', '(' .. ARGV[at] .. ARGV[at + 1]
  if take(place, first, 1, 'REV') == 0 then take(last, first, 1, 'REV') end
  if take(place, last, 2) < 2 then take(first, last, 1) end
end
return found
