#!lua flags=no-writes
-- Counts a sorted set's members in each range of scores, all at one moment.

local counts = {}
for k = 1, #ARGV, 2 do counts[#counts + 1] = redis.call('ZCOUNT', KEYS[1], ARGV[k], ARGV[k + 1]) end
return counts
