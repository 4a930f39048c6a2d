#!lua flags=allow-oom
-- Moves the relay's cursor from ARGV[1] to ARGV[2].

local meta = KEYS[1]
local cursor = redis.call('HGET', meta, 'relayed')
if cursor == ARGV[1] then
  redis.call('HSET', meta, 'relayed', ARGV[2])
elseif cursor and cursor ~= ARGV[2] then
  -- Another relay overtook this one, which may since have published older states over newer ones.
  -- Forgetting the server's run makes open.lua start an epoch, and so emit everything again.
  redis.call('HSET', meta, 'run', 'overtaken')
end
