#!lua flags=allow-oom
-- Does nothing. Since it lacks the flag no-writes, a server that takes no writes refuses to run it.

return 1
