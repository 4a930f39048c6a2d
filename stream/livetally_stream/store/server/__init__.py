"""How to talk to Redis: connections, Cluster slots, leases, notices and bounded reads."""
