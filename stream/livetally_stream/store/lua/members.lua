#!lua flags=no-writes
-- Returns, at one moment, each sorted set's first ARGV[3] members from ARGV[1] to ARGV[2].

local pages = {}
for at, key in ipairs(KEYS) do
  pages[at] = redis.call('ZRANGEBYLEX', key, ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])
end
return pages
