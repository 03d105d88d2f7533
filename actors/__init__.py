"""Who does what. Thin actors on one event loop; the rules live in `events`."""
