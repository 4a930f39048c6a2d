#!lua
-- Runs some commands, all or none, provided that fields of the hash KEYS[1] have expected values.
-- Every commit changes one of the fields that it checks, so that a repeat of it does nothing.
-- ARGV: the number of checks; a field and a value for each; then for each command its name, the
-- number of its key, the number of its arguments, and those. Replies 1, or 0 if a check failed.

local meta, checks = KEYS[1], tonumber(ARGV[1])
for at = 2, 2 * checks, 2 do
  if (redis.call('HGET', meta, ARGV[at]) or '') ~= ARGV[at + 1] then return 0 end
end

local function digits(number) return string.format('%d', number) end
local function bytes_of(id) return tonumber(string.match(id, '^%d+')) end

local ours = {}

function ours.post(inbox, queue, body)
  redis.call('HSET', inbox, queue .. ':' .. digits(redis.call('HINCRBY', meta, 'posted:' .. queue, 1)), body)
end

-- An entry's id counts the bytes so far, which lets XTRIM bound the outbox's memory. Its random
-- second half keeps an id that was lost in a rollback from ever coming back.
function ours.announce(outbox, events, nonce, bytes_kept)
  local head, relayed = unpack(redis.call('HMGET', meta, 'head', 'relayed'))
  local total = bytes_of(head) + #events + 100
  redis.call('HSET', meta, 'head', redis.call('XADD', outbox, digits(total) .. '-' .. nonce, 'after', head, 'events', events))
  local oldest = math.min(total - bytes_kept, relayed and bytes_of(relayed) or total)
  if oldest > 0 then redis.call('XTRIM', outbox, 'MINID', digits(oldest)) end
end

function ours.release(asked, items, seconds)
  if redis.call('EXISTS', asked) == 0 then return end
  for _, item in ipairs(cmsgpack.unpack(items)) do
    redis.call('ZADD', asked, 'XX', 'INCR', -seconds, item)
  end
end

function ours.notify(_, channel, message)
  redis.pcall('PUBLISH', channel, message) -- if it is not allowed, listeners find out by polling
end

local AT_ONCE = 1000 -- `unpack` fails from 8,000 on
redis.call('HINCRBY', meta, 'begun', 1) -- if it differs from `commits`, one was cut short
local at = 2 * checks + 2
while at <= #ARGV do
  local command, key, last = ARGV[at], KEYS[tonumber(ARGV[at + 1])], at + 2 + ARGV[at + 2]
  if ours[command] then
    ours[command](key, unpack(ARGV, at + 3, last))
  else
    for first = at + 3, last, AT_ONCE do
      redis.call(command, key, unpack(ARGV, first, math.min(first + AT_ONCE - 1, last)))
    end
  end
  at = last + 1
end
redis.call('HINCRBY', meta, 'commits', 1)
return 1
