#!lua flags=allow-oom
-- Creates a project's meta hash or brings it up to date, and returns it.
-- Replies {1, fields} if the project now needs a resync, and {0, fields} otherwise.

local meta, outbox = KEYS[1], KEYS[7]
local format, uid, generation, relayed, intact_run, nonce = unpack(ARGV)

local stored = redis.call('HMGET', meta, 'format', 'uid', 'generation', 'run', 'epoch')
local run = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
local renewed = 0

local function new_epoch()
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local epoch = math.max(now, (tonumber(stored[5]) or 0) + 1)
  redis.call('HSET', meta, 'epoch', string.format('%d', epoch))
end

if not stored[1] then
  -- Whatever outlived the meta hash cannot be trusted. The log will bring it back.
  redis.call('UNLINK', unpack(KEYS))
  local head = redis.call('XADD', outbox, '0-' .. nonce, 'after', '')
  redis.call('HSET', meta, 'format', format, 'uid', uid, 'generation', generation, 'run', run,
    'head', head)
  if relayed == '1' then redis.call('HSET', meta, 'relayed', head) end
  new_epoch()
  renewed = 1
elseif stored[1] == format and stored[2] == uid then
  if stored[4] ~= run then
    redis.call('HSET', meta, 'run', run)
    -- A restart or a failover may have lost writes, after which versions would repeat.
    if stored[4] ~= intact_run then
      new_epoch()
      renewed = 1
    end
  end
  if tonumber(stored[3]) < tonumber(generation) then
    redis.call('HSET', meta, 'generation', generation)
    redis.call('HDEL', meta, 'statistics')
    renewed = 1
  end
  if renewed == 1 and redis.call('EXISTS', KEYS[2]) == 1 then
    redis.call('HINCRBY', meta, 'changes', 1)
  end
end

return {renewed, redis.call('HGETALL', meta)}
