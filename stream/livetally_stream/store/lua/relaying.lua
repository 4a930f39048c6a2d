#!lua flags=allow-oom
-- Notes that the relay is about to publish, if the lease is still ARGV[1]'s.
-- Replies with the epoch, the output topics' count of messages, and 1 if that count is sure.

local checkpoint, lease = unpack(KEYS)
local epoch, counted_in, count = unpack(redis.call('HMGET', checkpoint, 'epoch', 'counted_in', 'published'))
if redis.call('GET', lease) ~= ARGV[1] or not epoch then return false end
redis.call('HDEL', checkpoint, 'counted_in') -- until relayed.lua, since this attempt may be cut short
return {epoch, count or 0, counted_in == epoch}
