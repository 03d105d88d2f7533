"""A simulated SAP system, reached over real sockets. It knows nothing of our own clients.

It does the following, as real systems are reported to.

- ADT: Sends no Date header.
- Tables: SNAP_BEG has every row of a dump. ARFCSSTATE holds 300 qRFC entries, TRFCQOUT a parked
  queue and an MCEX queue, VBHDR updates that await their collective run, and NRIV a full range of a
  past year. None of these is a fault.
- ADT logon: Wants a CSRF token and cookies for a POST. Expires sessions as 403 or as 400. Answers
  401 in HTML.
- Dump feed: Gives 100 entries a page, and repeats the last second on the next. Translates labels.
  Leaves out an empty author or title. Ignores a malformed from.
- ADT SQL: Cuts lines at 255 characters without a word. Takes a leading * as a comment. Gives a
  totalRows that is not the number of rows. Does not cap a UNION. Dumps on a stateful session's 37th
  query.
- ADT and RFC: Shows the logon client only. Refuses the client column in WHERE, LIMIT, UP TO and
  DESC. Puts a number's sign last.
- sapcontrol: Puts U+FFFF into a lock's argument. Keeps old CCMS alerts red. Gives a fault for a
  stopped instance's work processes.
- RFC: Refuses SNAP. Reorders columns. Limits rows to 512 characters. Answers a misspelt column with
  TABLE_WITHOUT_DATA.
"""

from heartbeat.simulator.simulator import Simulator

__all__ = ["Simulator"]
