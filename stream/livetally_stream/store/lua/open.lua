#!lua flags=allow-oom
-- Creates a project's meta hash or brings it up to date.
-- ARGV ends with the fields and values of the log positions at which the project starts.
-- Replies with 'created', 'renewed' (a new epoch or revision) or '', and then the hash.

local meta, outbox = KEYS[1], KEYS[2]
local format, uid, born, revision, generation, partitions, chosen_partitions, relayed, run,
  intact_run, nonce, channel, message, log_ends, declarations = unpack(ARGV, 1, 15)

local stored = redis.call('HMGET', meta, 'format', 'uid', 'revision', 'run', 'epoch', 'generation',
  'begun', 'commits', 'partitions', 'declarations', 'past_epoch')
local outcome = ''

local function new_epoch()
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local epoch = math.max(now, (tonumber(stored[5]) or 0) + 1, (tonumber(stored[11]) or 0) + 1)
  redis.call('HSET', meta, 'epoch', string.format('%d', epoch))
  redis.call('HDEL', meta, 'resync') -- the results of one in progress are out of date
  if log_ends ~= '' then redis.call('HSET', meta, 'replay', log_ends) end -- reads wait for these
end

local is_older = stored[1] and tonumber(stored[1]) < tonumber(format)
local is_ours = stored[1] == format and stored[2] == uid
local was_deleted = is_ours and tonumber(stored[3]) < tonumber(born)
-- After a torn append-only file, Redis 7.0 can replay the first half of a commit.
local is_torn = is_ours and stored[7] ~= stored[8]
local has_grown = is_ours and stored[9] and tonumber(stored[9]) < tonumber(chosen_partitions)

if not stored[1] or is_older or was_deleted or is_torn or has_grown then
  -- Whatever is there cannot be used. The log will bring back all that matters.
  redis.call('UNLINK', unpack(KEYS))
  local head = redis.call('XADD', outbox, '0-' .. nonce, 'after', '')
  redis.call('HSET', meta, 'format', format, 'uid', uid, 'revision', revision, 'instance', nonce,
    'generation', generation, 'partitions', partitions, 'run', run, 'head', head,
    'declarations', declarations, unpack(ARGV, 16))
  if relayed == '1' then redis.call('HSET', meta, 'relayed', head) end
  new_epoch()
  outcome = 'created'
elseif is_ours and stored[6] then -- the marker of a deleted project has no generation
  if stored[4] ~= run then
    redis.call('HSET', meta, 'run', run)
    -- A restart or a failover may have lost writes, after which versions would repeat.
    if stored[4] ~= intact_run then
      new_epoch()
      outcome = 'renewed'
    end
  end
  if tonumber(stored[3]) < tonumber(revision) then
    redis.call('HSET', meta, 'revision', revision, 'generation', generation, 'declarations', declarations)
    if stored[10] ~= declarations then redis.call('HDEL', meta, 'resync') end
    if stored[6] ~= generation then
      redis.call('HDEL', meta, 'statistics', 'calibration')
      redis.call('UNLINK', unpack(KEYS, 3, 12)) -- the points, which the resync pays again
    end
    outcome = 'renewed'
  end
  if outcome ~= '' and redis.call('HEXISTS', meta, 'processed') == 1 then
    redis.call('HINCRBY', meta, 'changes', 1)
  end
end

if outcome ~= '' and log_ends ~= '' then
  redis.call('HSET', meta, 'resync_request', '[' .. log_ends .. ',"' .. nonce .. '"]')
end
if outcome ~= '' then redis.pcall('PUBLISH', channel, message) end
return {outcome, redis.call('HGETALL', meta)}
