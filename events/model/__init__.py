"""What there is: tasks, findings, alerts, the events, and the state that they add up to."""
