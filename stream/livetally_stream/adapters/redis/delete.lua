#!lua flags=allow-oom
-- Replaces a project with a marker, unless its name has been used again since.

local format, uid, revision = unpack(ARGV)
if (tonumber(redis.call('HGET', KEYS[1], 'revision')) or 0) <= tonumber(revision) then
  redis.call('UNLINK', unpack(KEYS))
  redis.call('HSET', KEYS[1], 'format', format, 'uid', uid, 'revision', revision)
end
