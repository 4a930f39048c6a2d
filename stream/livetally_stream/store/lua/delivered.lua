#!lua flags=allow-oom
-- Saves a webhook's progress, if the epoch is as it was read and the lease is still the sender's.
-- Then it trims the events that every webhook has taken. Replies 1 if it saved.
-- ARGV: the epoch, the lease's token, the webhook, its cursor, its progress, and every webhook.

local checkpoint, lease, deliveries, transitions = unpack(KEYS)
local epoch, token, webhook, cursor, progress = unpack(ARGV, 1, 5)
if redis.call('HGET', checkpoint, 'epoch') ~= epoch or redis.call('GET', lease) ~= token then return 0 end
redis.call('HSET', deliveries, 'cursor:' .. webhook, cursor, 'progress:' .. webhook, progress)

local taken = tonumber(cursor)
for at = 6, #ARGV do
  taken = math.min(taken, tonumber(redis.call('HGET', deliveries, 'cursor:' .. ARGV[at])) or 0)
end
redis.call('XTRIM', transitions, 'MINID', string.format('0-%d', taken))
return 1
