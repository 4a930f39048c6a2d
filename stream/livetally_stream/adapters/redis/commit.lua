#!lua
-- Commits one change, whole or not at all:
--   1. Check the epoch, the settings, the leases and the log positions.
--   2. Check that each item and reference is, byte for byte, as it was read.
--   3. Work out the annotators' new records.
--   4. Only then write, since a script that fails keeps what it has written.
-- Sent twice, it fails a check the second time, or adds nothing.
-- ARGV: the plan, the announcements, the doubles to add, then an old and a new record for each item
-- and reference.

local meta, items, item_ids, annotators, annotator_ids, references, outbox, rejected,
  write_lease, resync_lease, _, by_confidence, by_quality, by_count, flagged, reviews, confusions,
  resyncs, asked = unpack(KEYS)
local plan = cmsgpack.unpack(ARGV[1])
local announcements, amounts = ARGV[2], ARGV[3]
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

-- A call costs more than its work, so commands are gathered, and sent many fields at a time.
local AT_ONCE = 1000
local function in_parts(command, key, fields, take)
  for first = 1, #fields, AT_ONCE do
    local reply = redis.call(command, key, unpack(fields, first, math.min(first + AT_ONCE - 1, #fields)))
    if take then take(reply, first - 1) end
  end
end
local function fetch(key, names)
  local found = {}
  in_parts('HMGET', key, names, function(reply, skipped)
    for k = 1, #reply do found[skipped + k] = reply[k] or '' end
  end)
  return found
end
local later = {}
local function queue(command, key)
  local fields, count = {}, 0
  later[#later + 1] = {command, key, fields}
  return function(first, second)
    fields[count + 1], fields[count + 2] = first, second
    count = count + (second and 2 or 1)
  end
end

-- 2.
local index, rank, unrank = queue('ZADD', item_ids), queue('ZADD', by_confidence), queue('ZREM', by_confidence)
local argument = 4
for _, group in ipairs({{items, plan.items}, {references, plan.references}}) do
  local key, names = unpack(group)
  local found, store = fetch(key, names), queue('HSET', key)
  for k, name in ipairs(names) do
    local old, new = ARGV[argument], ARGV[argument + 1]
    argument = argument + 2
    if found[k] ~= old then return 'conflict' end
    if new ~= old then
      store(name, new)
      if key == items then
        if old == '' then index('0', name) end
        if plan.ranks[k] == '' then unrank(name) else rank(plan.ranks[k], name) end
      end
    end
  end
end

-- 3.
-- Adds the next so many amounts to the doubles after the first so many.
local formats, next_amount = {}, 1
local function add(doubles, skip, count)
  if count == 0 then return doubles end
  local n = math.min(count, AT_ONCE)
  formats[n] = formats[n] or '<' .. string.rep('d', n)
  local sums = {struct.unpack(formats[n], doubles, skip * 8 + 1)}
  local more = {struct.unpack(formats[n], amounts, next_amount)}
  next_amount = more[n + 1]
  for k = 1, n do sums[k] = sums[k] + more[k] end
  local added = string.sub(doubles, 1, skip * 8) .. struct.pack(formats[n], unpack(sums, 1, n))
    .. string.sub(doubles, (skip + n) * 8 + 1)
  return add(added, skip + n, count - n)
end

local function keeper(key)
  local set, delete = queue('HSET', key), queue('HDEL', key)
  return function(name, text) if text == '' then delete(name) else set(name, text) end end
end
local function ranker(key)
  local put, remove = queue('ZADD', key), queue('ZREM', key)
  return function(name, is_in, score) if is_in then put(score, name) else remove(name) end end
end
local store, enlist = queue('HSET', annotators), queue('ZADD', annotator_ids)
local keep_review, keep_confusion = keeper(reviews), keeper(confusions)
local rank_quality, rank_count, rank_flag = ranker(by_quality), ranker(by_count), ranker(flagged)
local records, old_reviews = fetch(annotators, plan.annotators), fetch(reviews, plan.annotators)
local blank = string.rep('\0', plan.annotator_width * 8)

local scores, active = {}, 0
for k, name in ipairs(plan.annotators) do
  local old = records[k]
  local generation, n, quality, checked, announced, version, epoch = 0, 0, 0, 0, 0, 0, 0
  if old == '' then
    enlist('0', name)
  else
    generation, n, quality, checked, announced, version, epoch = struct.unpack(HEADER, old)
  end
  local statistics = generation == plan.generation and string.sub(old, HEADER_SIZE + 1) or blank
  statistics = add(statistics, plan.firsts[k], plan.lengths[k])

  local added = plan.answers_added[k]
  active = active + math.min(n + added, 1) - math.min(n, 1)
  n = n + added
  if added ~= 0 then rank_count(name, n > 0, digits(n)) end
  if plan.qualities[k] then
    quality, checked = plan.qualities[k], plan.checked[k]
    local is_news = added ~= 0 or epoch ~= plan.epoch
      or math.abs(quality - announced) > plan.tolerance
    local review, flag_changed = old_reviews[k], false
    if plan.reviews[k] then
      local flag, latest, confusion = unpack(plan.reviews[k])
      keep_confusion(name, confusion)
      if latest ~= review then
        flag_changed = flag ~= (review ~= '' and cjson.decode(review)[1] or '')
        is_news, review = true, latest
        keep_review(name, review)
        rank_flag(name, flag ~= '', '0')
      end
    end
    if is_news then
      announced, version, epoch = quality, version + 1, plan.epoch
      scores[#scores + 1] = {name, quality, checked, n, version, epoch, review, flag_changed}
    end
    rank_quality(name, n > 0, quality)
  elseif added ~= 0 then
    announced = -1 -- so that the new count goes out with the next quality
  end
  store(name, struct.pack(HEADER, plan.generation, n, quality, checked, announced, version, epoch) .. statistics)
end
local project = add(stored[5] or string.rep('\0', plan.project_width * 8), 0, plan.project_width)
local packed_scores = #scores > 0 and cmsgpack.pack(scores) or ''

-- 4.
redis.call('HINCRBY', meta, 'begun', 1) -- open.lua compares it with the commits that ended
for _, command in ipairs(later) do in_parts(unpack(command)) end
if plan.answered > 0 and redis.call('EXISTS', asked) == 1 then
  for _, name in ipairs(plan.items) do redis.call('ZADD', asked, 'XX', 'INCR', -plan.answered, name) end
end
for _, name in ipairs(plan.emptied) do redis.call('HDEL', meta, 'crowded:' .. name) end
for _, name in ipairs(plan.crowded) do redis.call('HSET', meta, 'crowded:' .. name, 1) end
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
