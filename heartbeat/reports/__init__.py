"""Web pages and spreadsheets, for an auditor and for the morning check."""
