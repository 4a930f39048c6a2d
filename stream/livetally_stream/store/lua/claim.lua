#!lua flags=allow-oom
-- Empties a partition that belongs to another instance of its project. Then, if ARGV has a fencing
-- token, makes that the partition's owner.

local meta, instance, token = KEYS[1], ARGV[1], ARGV[2]
if redis.call('HGET', meta, 'instance') ~= instance then redis.call('UNLINK', unpack(KEYS)) end
if token then redis.call('HSET', meta, 'instance', instance, 'owner', token) end
return redis.call('HMGET', meta, 'begun', 'commits', 'journal')
