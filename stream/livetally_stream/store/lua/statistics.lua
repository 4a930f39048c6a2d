#!lua flags=no-writes
-- Reads, at one moment, the project's statistics, the records of the annotators in ARGV, and the
-- shares that their owner has yet to add to them.

local checkpoint, statistics, inbox, annotators = unpack(KEYS)
local generation, taken, posted = unpack(redis.call('HMGET', checkpoint, 'generation', 'taken:shares', 'posted:shares'))
local shares, records = {}, {}
for number = (tonumber(taken) or 0) + 1, tonumber(posted) or 0 do
  shares[#shares + 1] = redis.call('HGET', inbox, string.format('shares:%d', number))
end
for first = 1, #ARGV, 1000 do
  records[#records + 1] = redis.call('HMGET', annotators, unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
return {generation, redis.call('GET', statistics), records, shares}
