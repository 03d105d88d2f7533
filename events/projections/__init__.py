"""Views of the state. Deleting one loses nothing."""
