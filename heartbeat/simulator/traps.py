"""What a healthy, busy system holds that looks like a fault to a careless monitor."""

from collections.abc import Callable, Iterator

DAY = 86400
QUEUED_CALLS = 300

Row = tuple[str, dict[str, object]]


def healthy_rows(now: float, date_time: Callable[[float], tuple[str, str]]) -> Iterator[Row]:
    date, time = date_time(now - 2 * DAY)
    year = int(date[:4])

    # qRFC keeps its calls in the table of tRFC, unsent until the receiver fetches them.
    call = {"ARFCDEST": "BWPCLNT100", "ARFCSTATE": "RECORDED", "ARFCRETURN": "X"}
    for number in range(QUEUED_CALLS):
        stamp = {"ARFCDATUM": date, "ARFCUZEIT": time}
        yield "ARFCSSTATE", {"ARFCIPID": "0A000001", "ARFCTIDCNT": f"{number:04}", **call, **stamp}

    # A parked queue with an entry behind its first, and one that waits for its collective run.
    for name, destination, state in (
        ("BW1000FI_GL_4", "BWPCLNT100", "NOSEND"),
        ("BW1000FI_GL_4", "BWPCLNT100", "READY"),
        ("MCEX11", "NONE", "READY"),
    ):
        stamp = {"QRFCDATUM": date, "QRFCUZEIT": time}
        yield "TRFCQOUT", {"QNAME": name, "DEST": destination, "QSTATE": state, **stamp}

    # Posted updates stay until their collective run.
    for number in range(20):
        update = {"VBTCODE": "VA01", "VBREPORT": "SAPMV45A", "VBUSR": "SALES", "VBRC": 2}
        yield "VBHDR", {"VBKEY": f"{number:032X}", "VBDATE": date + time, **update}

    # A number range that was used up long ago.
    full = {"FROMNUMBER": "0100000000", "TONUMBER": "0199999999", "NRLEVEL": 199999999}
    yield "NRIV", {"OBJECT": "RF_BELEG", "SUBOBJECT": "1000", "TOYEAR": year - 18, **full}
