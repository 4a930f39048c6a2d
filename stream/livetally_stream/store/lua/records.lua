#!lua flags=no-writes
-- Returns the fields of a hash that ARGV names from its second place on. If together they are over
-- ARGV[1] bytes, it returns the size of each instead.

local call, key, names, sizes, total = redis.call, KEYS[1], {unpack(ARGV, 2)}, {}, 0
for at = 1, #names do
  local size = call('HSTRLEN', key, names[at])
  sizes[at], total = size, total + size
end
if total > tonumber(ARGV[1]) then return sizes end
return call('HMGET', key, unpack(names))
