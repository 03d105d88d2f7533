"""Alerts for an auditor: as a web page, and as a spreadsheet."""
