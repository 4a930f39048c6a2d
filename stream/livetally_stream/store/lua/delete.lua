#!lua flags=allow-oom
-- Replaces a project's shared keys with a marker, unless its name has been used again since.
-- Replies 1 if it did.

local format, uid, revision, lifetime = unpack(ARGV)
if (tonumber(redis.call('HGET', KEYS[1], 'revision')) or 0) > tonumber(revision) then return 0 end
redis.call('UNLINK', unpack(KEYS))
redis.call('HSET', KEYS[1], 'format', format, 'uid', uid, 'revision', revision)
redis.call('PEXPIRE', KEYS[1], lifetime)
return 1
