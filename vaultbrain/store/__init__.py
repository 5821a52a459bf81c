"""Where a vault keeps things: Git, the spool, the ledger and the cache."""
