"""Questions put to the log. The answers come from the events alone, through the same rules."""
