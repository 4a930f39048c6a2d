#!lua
-- Runs some commands, all or none, provided that fields of checkpoints have expected values.
-- KEYS[1] is the commit's own checkpoint. A key in ARGV is given by its number in KEYS.
-- ARGV: the number of checks; for each a key, a count, that many fields, and their values; and then
-- for each command its name, its key, the number of its arguments, and those.
-- A missing field counts as 0. Replies 1, or 0 if a check failed.

local checkpoint, at = KEYS[1], 2
for _ = 1, tonumber(ARGV[1]) do
  local count = tonumber(ARGV[at + 1])
  local stored = redis.call('HMGET', KEYS[tonumber(ARGV[at])], unpack(ARGV, at + 2, at + 1 + count))
  for field = 1, count do
    if (stored[field] or '0') ~= ARGV[at + 1 + count + field] then return 0 end
  end
  at = at + 2 + 2 * count
end

local function digits(number) return string.format('%d', number) end
local function bytes_of(id) return tonumber(string.match(id, '^%d+')) end

-- Our own commands. Their names are in lower case.
local ours = {}

-- The next two take msgpack lists, which cost much less to send than as many arguments.
-- cmsgpack cannot read binary values, so those come joined, and `layout` has their fields and sizes.
function ours.set_fields(hash, layout, joined)
  local fields, sizes = unpack(cmsgpack.unpack(layout))
  local arguments, last = {}, 0
  for number = 1, #fields do
    local first = last + 1
    last = last + sizes[number]
    arguments[2 * number - 1], arguments[2 * number] = fields[number], string.sub(joined, first, last)
  end
  redis.call('HSET', hash, unpack(arguments))
end

function ours.set_scores(set, arguments)
  redis.call('ZADD', set, unpack(cmsgpack.unpack(arguments)))
end

function ours.post(inbox, queue, body)
  local number = redis.call('HINCRBY', checkpoint, 'posted:' .. queue, 1)
  redis.call('HSET', inbox, queue .. ':' .. digits(number), body)
end

-- An entry's id counts the bytes so far, which lets XTRIM bound the outbox's memory. Its random
-- second half keeps an id that was lost in a rollback from ever coming back.
function ours.announce(outbox, events, nonce, bytes_kept)
  local head, relayed = unpack(redis.call('HMGET', checkpoint, 'outbox_head', 'relayed'))
  local total = bytes_of(head) + #events + 100
  local id = redis.call('XADD', outbox, digits(total) .. '-' .. nonce, 'after', head, 'events', events)
  redis.call('HSET', checkpoint, 'outbox_head', id)
  local oldest = math.min(total - bytes_kept, relayed and bytes_of(relayed) or total)
  if oldest > 0 then redis.call('XTRIM', outbox, 'MINID', digits(oldest)) end
end

function ours.raise(hash, field, least)
  if (tonumber(redis.call('HGET', hash, field)) or 0) < tonumber(least) then
    redis.call('HSET', hash, field, least)
  end
end

function ours.release(asked, items, seconds)
  if redis.call('EXISTS', asked) == 0 then return end
  for _, item in ipairs(cmsgpack.unpack(items)) do
    redis.call('ZADD', asked, 'XX', 'INCR', -seconds, item)
  end
end

-- Appends to some fields of a hash. Once a field is full, its text moves to `<field>\255<number>`,
-- and `<field>\255` counts those pages.
function ours.extend(hash, page_bytes, ...)
  local given, fields, most = {...}, {}, tonumber(page_bytes)
  for pair = 1, #given / 2 do fields[pair] = given[2 * pair - 1] end
  for pair, stored in ipairs(redis.call('HMGET', hash, unpack(fields))) do
    local text = (stored or '') .. given[2 * pair]
    if #text >= most then
      local counter = fields[pair] .. '\255'
      redis.call('HSET', hash, counter .. digits(redis.call('HINCRBY', hash, counter, 1)), text)
      text = ''
    end
    given[2 * pair] = text
  end
  redis.call('HSET', hash, unpack(given))
end

function ours.notify(_, channel, message)
  redis.pcall('PUBLISH', channel, message) -- if it is not allowed, listeners find out by polling
end

local AT_ONCE = 1000 -- `unpack` fails from 8,000 on
-- Redis can replay the first half of a script from a torn append-only file. It may do so only at a
-- later restart, with whole commits after it, and those would clear a flag. So this is a count.
redis.call('HINCRBY', checkpoint, 'torn_commits', 1)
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
redis.call('HINCRBY', checkpoint, 'torn_commits', -1)
return 1
