"""Integrity, admission and claims. Nothing here touches the disk, the network or the clock."""
