"""The simulated RFC gateway: enough of classic RFC for a client to log on and read."""
