"""One HTML page for whoever decides whether to ship. It reads manifests and ledgers, and builds nothing."""
