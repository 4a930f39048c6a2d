#!lua flags=allow-oom
-- Moves the relay's cursor from ARGV[2] to ARGV[3], if the lease is still ARGV[1]'s.
-- ARGV[4] and ARGV[5] are the epoch in which it published, and the output topics' count of messages.

local checkpoint, lease = unpack(KEYS)
local cursor = redis.call('HGET', checkpoint, 'relayed')
if redis.call('GET', lease) == ARGV[1] and (cursor == ARGV[2] or cursor == ARGV[3]) then
  redis.call('HSET', checkpoint, 'relayed', ARGV[3], 'counted_in', ARGV[4], 'published', ARGV[5])
elseif cursor then
  -- Another relay may have overtaken this one, which then published older states over newer ones.
  -- A new epoch emits everything again.
  redis.call('HSET', checkpoint, 'least_epoch', string.format('%d', redis.call('HGET', checkpoint, 'epoch') + 1))
end
