#!lua
-- Commits one change, whole or not at all:
--   1. Check the epoch, the settings, the leases and the log positions.
--   2. Check that each item and reference is, byte for byte, as it was read.
--   3. Work out the annotators' new records.
--   4. Only then write, since a script that fails keeps what it has written.
-- Sent twice, it fails a check the second time, or adds nothing.
-- ARGV: the plan, the announcements, then an old and a new record for each item and reference.

local meta, items, item_ids, annotators, annotator_ids, references, outbox, rejected,
  write_lease, resync_lease, _, by_confidence, by_quality, by_count, flagged, reviews, confusions,
  resyncs, asked = unpack(KEYS)
local plan = cmsgpack.unpack(ARGV[1])
local announcements = ARGV[2]
local HEADER, HEADER_SIZE = '<ddddddd', 56

local function digits(number) return string.format('%d', number) end

-- 1.
local stored = redis.call('HMGET', meta, 'epoch', 'revision', 'head', 'relayed', 'statistics')
if tonumber(stored[1]) ~= plan.epoch or tonumber(stored[2]) ~= plan.revision then
  return 'outdated'
end
if plan.resync_token ~= '' and redis.call('GET', resync_lease) ~= plan.resync_token then
  return 'outdated'
end
for _, slice in ipairs(plan.slices) do
  if (tonumber(redis.call('HGET', meta, 'at:' .. slice[1])) or 0) ~= slice[2] then
    return 'outdated'
  end
end
local holder = redis.call('GET', write_lease)
if holder and holder ~= plan.write_token then return 'locked' end

-- 2.
local records = {}
for _, group in ipairs({{items, plan.items}, {references, plan.references}}) do
  for _, name in ipairs(group[2]) do
    local old, new = ARGV[2 * #records + 3], ARGV[2 * #records + 4]
    if (redis.call('HGET', group[1], name) or '') ~= old then return 'conflict' end
    records[#records + 1] = {group[1], name, new, old}
  end
end

-- 3.
-- Adds plan.amounts[first..last] to the doubles at plan.cells[first..last], which ascend.
local function add(doubles, first, last)
  local pieces, from = {}, 1
  for k = first, last do
    local at = plan.cells[k] * 8 + 1
    pieces[#pieces + 1] = string.sub(doubles, from, at - 1)
    pieces[#pieces + 1] = struct.pack('<d', struct.unpack('<d', doubles, at) + plan.amounts[k])
    from = at + 8
  end
  pieces[#pieces + 1] = string.sub(doubles, from)
  return table.concat(pieces)
end

local blank = string.rep('\0', plan.annotator_width * 8)
local later = {}
local function queue(...) later[#later + 1] = {...} end
local function keep(key, name, text)
  if text == '' then queue('HDEL', key, name) else queue('HSET', key, name, text) end
end

local scores, active, done = {}, 0, 0
for k, name in ipairs(plan.annotators) do
  local old = redis.call('HGET', annotators, name)
  local generation, n, quality, checked, announced, version, epoch = 0, 0, 0, 0, 0, 0, 0
  if old then
    generation, n, quality, checked, announced, version, epoch = struct.unpack(HEADER, old)
  else
    queue('ZADD', annotator_ids, 0, name)
  end
  local statistics = generation == plan.generation and string.sub(old, HEADER_SIZE + 1) or blank
  statistics = add(statistics, done + 1, plan.cell_ends[k])
  done = plan.cell_ends[k]

  local added = plan.answers_added[k]
  active = active + math.min(n + added, 1) - math.min(n, 1)
  n = n + added
  if plan.qualities[k] then
    quality, checked = plan.qualities[k], plan.checked[k]
    local is_news = added ~= 0 or epoch ~= plan.epoch
      or math.abs(quality - announced) > plan.tolerance
    local review, flag_changed = redis.call('HGET', reviews, name) or '', false
    if plan.reviews[k] then
      local flag, latest, confusion = unpack(plan.reviews[k])
      keep(confusions, name, confusion)
      if latest ~= review then
        flag_changed = flag ~= (review ~= '' and cjson.decode(review)[1] or '')
        is_news, review = true, latest
        keep(reviews, name, review)
        if flag == '' then queue('ZREM', flagged, name) else queue('ZADD', flagged, 0, name) end
      end
    end
    if is_news then
      announced, version, epoch = quality, version + 1, plan.epoch
      scores[#scores + 1] = {name, quality, checked, n, version, epoch, review, flag_changed}
    end
    for key, score in pairs({[by_quality] = quality, [by_count] = n}) do
      if n > 0 then queue('ZADD', key, score, name) else queue('ZREM', key, name) end
    end
  elseif added ~= 0 then
    announced = -1 -- so that the new count goes out with the next quality
  end
  local header = struct.pack(HEADER, plan.generation, n, quality, checked, announced, version, epoch)
  records[#records + 1] = {annotators, name, header .. statistics, old}
end
local project = add(stored[5] or string.rep('\0', plan.project_width * 8), done + 1, #plan.cells)
local packed_scores = #scores > 0 and cmsgpack.pack(scores) or ''

-- 4.
redis.call('HINCRBY', meta, 'begun', 1) -- open.lua compares it with the commits that ended
for _, record in ipairs(records) do
  local key, name, new, old = unpack(record)
  if new ~= old then redis.call('HSET', key, name, new) end
  if key == items and old == '' then redis.call('ZADD', item_ids, 0, name) end
end
for _, command in ipairs(later) do redis.call(unpack(command)) end
local releases = plan.answered > 0 and redis.call('EXISTS', asked) == 1
for k, name in ipairs(plan.items) do
  if plan.ranks[k] < 0 then
    redis.call('ZREM', by_confidence, name)
  else
    redis.call('ZADD', by_confidence, plan.ranks[k], name)
  end
  if releases then redis.call('ZADD', asked, 'XX', 'INCR', -plan.answered, name) end
end
for _, name in ipairs(plan.emptied) do redis.call('HDEL', meta, 'full:' .. name) end
for _, name in ipairs(plan.full) do redis.call('HSET', meta, 'full:' .. name, 1) end
if plan.calibration then redis.call('HSET', meta, 'calibration', plan.calibration) end
for _, slice in ipairs(plan.slices) do
  redis.call('HSET', meta, 'at:' .. slice[1], digits(slice[3]))
end
redis.call('HSET', meta, 'statistics', project)
plan.counts.annotators = active
for name, amount in pairs(plan.counts) do redis.call('HINCRBY', meta, name, digits(amount)) end
for _, rejection in ipairs(plan.rejections) do redis.call('LPUSH', rejected, rejection) end
if #plan.rejections > 0 then redis.call('LTRIM', rejected, 0, plan.rejections_kept - 1) end

if plan.report then
  redis.call('HSET', meta, 'last_resync', plan.report.text)
  if redis.call('LINDEX', resyncs, 0) ~= plan.report.text then
    redis.call('LPUSH', resyncs, plan.report.text)
    redis.call('HINCRBY', meta, 'resyncs', 1)
    redis.call('LTRIM', resyncs, 0, plan.report.kept - 1)
  end
  if plan.report.complete then
    redis.call('HSET', meta, 'synced', digits(plan.report.changes), 'last_exact_at', plan.report.at)
    if redis.call('HGET', meta, 'resync_request') == plan.report.request then
      redis.call('HDEL', meta, 'resync_request')
    end
  end
end

if #announcements + #packed_scores > 0 then
  -- An entry's id counts the bytes so far, which lets XTRIM bound the outbox's memory. Its random
  -- second half keeps an id that was lost in a rollback from ever coming back.
  local function bytes_of(id) return tonumber(string.match(id, '^%d+')) end
  local total = bytes_of(stored[3]) + #announcements + #packed_scores + 100
  local head = redis.call('XADD', outbox, digits(total) .. '-' .. plan.nonce,
    'after', stored[3], 'announcements', announcements, 'annotators', packed_scores)
  redis.call('HSET', meta, 'head', head)
  local oldest = math.min(total - plan.outbox_bytes, stored[4] and bytes_of(stored[4]) or total)
  if oldest > 0 then redis.call('XTRIM', outbox, 'MINID', digits(oldest)) end
end
redis.call('HINCRBY', meta, 'commits', 1)
return 'committed'
