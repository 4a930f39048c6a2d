#!lua flags=no-writes
-- Reads, at one moment, the project's statistics, the records of the annotators in ARGV, and the
-- shares that their owner has yet to add to them.

local meta, inbox, annotators = unpack(KEYS)
local stored = redis.call('HMGET', meta, 'generation', 'statistics', 'taken:shares', 'posted:shares')
local shares, records = {}, {}
for number = (tonumber(stored[3]) or 0) + 1, tonumber(stored[4]) or 0 do
  shares[#shares + 1] = redis.call('HGET', inbox, string.format('shares:%d', number))
end
for first = 1, #ARGV, 1000 do
  records[#records + 1] = redis.call('HMGET', annotators, unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
return {stored[1], stored[2], records, shares}
