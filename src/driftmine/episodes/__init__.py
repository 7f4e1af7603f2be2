"""The episode miner: what follows what, within a span and under six measures."""
