#!lua
-- Lets a player's first answer on an item that they hold stand, whichever replica it came to.
-- A held item's score is positive, until an answer replaces it with its own negative digest.
-- ARGV: the item and the digest. Replies with the digest that stands, or nil if it is not held.

local score = redis.call('ZSCORE', KEYS[1], ARGV[1])
if not score then return false end
if tonumber(score) < 0 then return tonumber(score) end
redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1])
return tonumber(ARGV[2])
