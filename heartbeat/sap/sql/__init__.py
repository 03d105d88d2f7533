"""Rule 10: one SELECT, parsed before it is sent. lark is imported by the first `parse`."""

from heartbeat.sap.sql.dates import fill, is_dated
from heartbeat.sap.sql.guard import check_allowed
from heartbeat.sap.sql.statement import is_private, parse
from heartbeat.sap.sql.tokens import literal

__all__ = ["check_allowed", "fill", "is_dated", "is_private", "literal", "parse"]
