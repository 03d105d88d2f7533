"""SAP over HTTP, through the endpoints of the ABAP Development Tools."""
