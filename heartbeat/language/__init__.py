"""Plain English to times and requests. Pure: the time and the zone are passed in."""
