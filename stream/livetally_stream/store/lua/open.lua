#!lua flags=allow-oom
-- Creates a project's checkpoint, or brings it up to date with the project and the server.
-- KEYS: the checkpoint, the outbox, the keys that last for one generation, and the other shared keys.
-- ARGV[1] is what project.py wants, as JSON. Its numbers are strings, since Lua's would be rounded.
-- Replies with 'created', 'renewed' (a new epoch or revision) or '', and then the checkpoint.

local checkpoint, outbox, wanted = KEYS[1], KEYS[2], cjson.decode(ARGV[1])
local stored, fields, outcome = {}, redis.call('HGETALL', checkpoint), ''
for at = 1, #fields, 2 do stored[fields[at]] = fields[at + 1] end

local function number(text) return tonumber(text) or 0 end

local function copy(...)
  for _, name in ipairs({...}) do redis.call('HSET', checkpoint, name, wanted[name]) end
end

local function begin_epoch()
  local time = redis.call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local epoch = math.max(now, number(stored.epoch) + 1, number(stored.least_epoch))
  redis.call('HSET', checkpoint, 'epoch', string.format('%d', epoch))
  redis.call('HDEL', checkpoint, 'running_resync') -- its results are out of date
  if wanted.log_ends ~= '' then redis.call('HSET', checkpoint, 'replay_ends', wanted.log_ends) end
end

-- Until the resync that follows, estimates are too rough to overturn a decision, or to make one.
local function hold_decisions()
  if wanted.log_ends ~= '' then redis.call('HSET', checkpoint, 'decision_hold', wanted.nonce) end
end

local is_older = number(stored.format) < number(wanted.format)
local is_ours = stored.format == wanted.format and stored.uid == wanted.uid
local was_deleted_or_compacted = is_ours and number(stored.revision) < number(wanted.started_at)
local is_damaged = is_ours and (number(stored.torn_commits) > 0 or stored.needs_replay)
local has_grown = is_ours and stored.partitions and number(stored.partitions) < number(wanted.chosen_partitions)

if is_older or was_deleted_or_compacted or is_damaged or has_grown then
  -- Whatever is there cannot be used. The log will bring back all that matters.
  redis.call('UNLINK', unpack(KEYS))
  local head = redis.call('XADD', outbox, '0-' .. wanted.nonce, 'after', '')
  copy('format', 'uid', 'revision', 'settings_version', 'generation', 'partitions', 'run')
  redis.call('HSET', checkpoint, 'instance', wanted.nonce, 'outbox_head', head)
  for partition, start in pairs(wanted.starts) do
    redis.call('HSET', checkpoint, 'positions:' .. partition, start)
  end
  if wanted.is_relayed then redis.call('HSET', checkpoint, 'relayed', head) end
  begin_epoch()
  hold_decisions()
  outcome = 'created'
elseif is_ours and stored.instance then -- the marker of a deleted project has no instance
  -- A restart or a failover may have lost writes, after which versions would repeat.
  local may_have_lost = stored.run ~= wanted.run and stored.run ~= wanted.intact_run
  if stored.run ~= wanted.run then copy('run') end
  if may_have_lost or number(stored.epoch) < number(stored.least_epoch) then
    begin_epoch()
    outcome = 'renewed'
  end
  if number(stored.revision) < number(wanted.revision) then
    copy('revision', 'settings_version', 'generation')
    if stored.settings_version ~= wanted.settings_version then
      redis.call('HDEL', checkpoint, 'running_resync')
    end
    if stored.generation ~= wanted.generation then -- the resync fills these again
      redis.call('HDEL', checkpoint, 'calibration')
      hold_decisions()
      redis.call('UNLINK', unpack(KEYS, 3, 2 + wanted.generation_keys))
    end
    outcome = 'renewed'
  end
  if outcome ~= '' and stored.processed then redis.call('HINCRBY', checkpoint, 'changes', 1) end
end

if outcome ~= '' then
  if wanted.log_ends ~= '' then
    redis.call('HSET', checkpoint, 'resync_request', wanted.nonce, 'requested_ends', wanted.log_ends)
  end
  redis.pcall('PUBLISH', wanted.channel, wanted.notice)
end
return {outcome, redis.call('HGETALL', checkpoint)}
