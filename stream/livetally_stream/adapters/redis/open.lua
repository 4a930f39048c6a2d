#!lua flags=allow-oom
-- Creates a project's meta hash or brings it up to date, and returns it.
-- ARGV ends with the fields and values of the log positions at which the project starts.
-- Replies {1, fields} if the project now needs a resync, and {0, fields} otherwise.

local meta, outbox = KEYS[1], KEYS[7]
local format, uid, born, revision, generation, relayed, intact_run, nonce = unpack(ARGV, 1, 8)

local stored = redis.call('HMGET', meta, 'format', 'uid', 'revision', 'run', 'epoch', 'generation',
  'begun', 'commits')
local run = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
local renewed = 0

local function new_epoch()
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local epoch = math.max(now, (tonumber(stored[5]) or 0) + 1)
  redis.call('HSET', meta, 'epoch', string.format('%d', epoch))
end

local is_older = stored[1] and tonumber(stored[1]) < tonumber(format)
local is_ours = stored[1] == format and stored[2] == uid
local was_deleted = is_ours and tonumber(stored[3]) < tonumber(born)
-- After a torn append-only file, Redis 7.0 can replay the first half of a commit.
local is_torn = is_ours and stored[7] ~= stored[8]

if not stored[1] or is_older or was_deleted or is_torn then
  -- Whatever is there cannot be used. The log will bring back all that matters.
  redis.call('UNLINK', unpack(KEYS))
  local head = redis.call('XADD', outbox, '0-' .. nonce, 'after', '')
  redis.call('HSET', meta, 'format', format, 'uid', uid, 'revision', revision,
    'generation', generation, 'run', run, 'head', head, unpack(ARGV, 9))
  if relayed == '1' then redis.call('HSET', meta, 'relayed', head) end
  new_epoch()
  renewed = 1
elseif is_ours and stored[6] then -- the marker of a deleted project has no generation
  if stored[4] ~= run then
    redis.call('HSET', meta, 'run', run)
    -- A restart or a failover may have lost writes, after which versions would repeat.
    if stored[4] ~= intact_run then
      new_epoch()
      renewed = 1
    end
  end
  if tonumber(stored[3]) < tonumber(revision) then
    redis.call('HSET', meta, 'revision', revision, 'generation', generation)
    if stored[6] ~= generation then redis.call('HDEL', meta, 'statistics', 'calibration') end
    renewed = 1
  end
  if renewed == 1 and redis.call('EXISTS', KEYS[2]) == 1 then
    redis.call('HINCRBY', meta, 'changes', 1)
  end
end

return {renewed, redis.call('HGETALL', meta)}
