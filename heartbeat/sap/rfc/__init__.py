"""SAP over RFC, through pyrfc."""
