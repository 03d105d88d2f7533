"""What the connections to channels and to the model have in common."""
