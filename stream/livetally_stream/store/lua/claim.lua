#!lua flags=allow-oom
-- Empties a home that belongs to another instance of its project than ARGV[1]. If ARGV has a second
-- value, it then marks the home as this instance's, so that the instance's commits are accepted.

local checkpoint, instance = KEYS[1], ARGV[1]
if redis.call('HGET', checkpoint, 'instance') == instance then return end
redis.call('UNLINK', unpack(KEYS))
if ARGV[2] then redis.call('HSET', checkpoint, 'instance', instance) end
