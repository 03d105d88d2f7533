"""What happened and what follows from it. No network, no clock."""
