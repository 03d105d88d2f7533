"""What the audit commands write: reports, spreadsheets, backups and archives."""
