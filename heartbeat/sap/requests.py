"""The numbers of transport requests."""

# With or without the system id that starts it, in lower case. A busy system runs out of digits
# after K999999, and goes on with letters, as in D01K9B0F72.
REQUEST = r"(?:[a-z][a-z0-9]{2})?k(?:9[0-9a-z]{5}|[0-9a-z]\d{5}|\d[0-9a-z]\d{4})"
