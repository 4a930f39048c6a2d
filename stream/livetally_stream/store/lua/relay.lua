#!lua flags=allow-oom
-- Records the relay's last publication, if one is given, and reads the entries that follow it.
-- KEYS: the checkpoint, the outbox, and the output topics' recorded ends.
-- ARGV: about how many bytes to read; and of the publication, the cursor before it, the cursor
-- after it, and the ends after it.
-- Replies with the cursor, the epoch, the recorded ends and the entries; or nil if nothing is relayed.

local checkpoint, outbox, ends = unpack(KEYS)
local most_bytes, from, to, new_ends = unpack(ARGV)
local cursor, head, epoch = unpack(redis.call('HMGET', checkpoint, 'relayed', 'outbox_head', 'epoch'))
if not cursor then return false end

-- A failover may have lost the published entries, and the cursor must not pass their successors.
if cursor == from and (to == head or #redis.call('XRANGE', outbox, to, to) > 0) then
  cursor = to
  redis.call('HSET', checkpoint, 'relayed', cursor)
  redis.call('SET', ends, new_ends)
end

local entries = {}
if cursor ~= head then
  local last = string.format('%d', string.match(cursor, '^%d+') + most_bytes) -- an id counts bytes
  entries = redis.call('XRANGE', outbox, '(' .. cursor, last)
  if #entries == 0 then entries = redis.call('XRANGE', outbox, '(' .. cursor, '+', 'COUNT', 1) end
end
return {cursor, epoch, redis.call('GET', ends) or '', entries}
