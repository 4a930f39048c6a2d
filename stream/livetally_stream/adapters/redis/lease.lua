#!lua flags=allow-oom
-- Takes or extends a lease for ARGV[2] milliseconds, or with 0 gives it up.
-- ARGV[1] is the token, and ARGV[3] says whether it may be taken when it is free.

local holder = redis.call('GET', KEYS[1])
if holder ~= ARGV[1] and (holder or ARGV[3] == '0') then return 0 end
if ARGV[2] == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
return 1
