"""The declarations of these checks."""

from heartbeat.checks.basis import certificates, locks, processes
from heartbeat.checks.basis.ccms import CCMS
from heartbeat.checks.basis.instances import INSTANCES
from heartbeat.checks.basis.queues import DISPATCHER_QUEUES
from heartbeat.checks.basis.syslog import SYSTEM_LOG
from heartbeat.checks.basis.visit import ControlSource
from heartbeat.checks.builtin import Builtin, named
from heartbeat.checks.filters import FilterField

_FOR = FilterField("for", "A limit counts once it has held for this long; else for two checks")
_SOURCE = FilterField("source", "sapcontrol or rfc, where the connection has both")


def _methods(source: ControlSource) -> str:
    return f"sapcontrol: {' and '.join(source.methods)}, opened or with a logon"


BASIS = (
    Builtin(
        "instances",
        "An instance or its process is not green, has restarted or has left the list (SM51)",
        "instances",
        "performance",
        (INSTANCES,),
        named("instances, such as app1_00"),
        other_rights=("sapcontrol: only methods that are open by default",),
        rests_on="recorded replies",
        nouns="instances?|app(?:lication)? ?servers?|servers?",
        states="plain shown failed trouble down up running",
    ),
    Builtin(
        "work-processes",
        "Too few free work processes, or one in PRIV mode, stopped or running long (SM50, SM66)",
        "work processes",
        "performance",
        (processes.THROUGH_CONTROL,),
        (
            *named("types, such as DIA"),
            FilterField("percent", "Only once this share of a type is busy", "90"),
            FilterField(
                "olderThan", "One that is at a request this long counts, but for BTC", "30m"
            ),
            _FOR,
            _SOURCE,
        ),
        other_rights=(_methods(processes.THROUGH_CONTROL), "Or S_RFC: TH_SERVER_LIST, TH_WPINFO"),
        rests_on="recorded replies",
        otherwise=(processes.THROUGH_RFC,),
        nouns="work ?process(?:es)?|wps?",
        states="plain shown full private stuck slow running down trouble",
    ),
    Builtin(
        "locks",
        "Locks that are held too long, or a lock table that is filling up (SM12)",
        "old locks",
        "performance",
        (locks.THROUGH_CONTROL,),
        (
            *named("locked tables"),
            FilterField("user", "Only of these users"),
            FilterField("olderThan", "Only once a lock has been held for this long", "12h"),
            FilterField("percent", "The table counts once this share is used; not over RFC", "80"),
            _FOR,
            _SOURCE,
        ),
        other_rights=(_methods(locks.THROUGH_CONTROL), "Or S_RFC: ENQUEUE_READ"),
        rests_on="recorded replies",
        otherwise=(locks.THROUGH_RFC,),
        nouns="(?:enqueue )?locks?(?: entr(?:y|ies))?|(?:lock|enq(?:ueue)?) table|enqueues?",
        states="plain new held full stuck waiting trouble",
    ),
    Builtin(
        "dispatcher-queues",
        "Requests that wait for a work process (SM51)",
        "dispatcher queues",
        "performance",
        (DISPATCHER_QUEUES,),
        (
            *named("queues, such as DIA"),
            FilterField("moreThan", "Only once more than so many wait", "5"),
            _FOR,
        ),
        other_rights=(_methods(DISPATCHER_QUEUES),),
        rests_on="recorded replies",
        nouns="dispatchers?(?: queues?)?|requests?",
        states="plain shown waiting full stuck trouble",
    ),
    Builtin(
        "system-log",
        "New red lines of the system log (SM21)",
        "red system log lines",
        "custom",
        (SYSTEM_LOG,),
        (*named("message numbers or texts"), FilterField("user", "Only of these users")),
        other_rights=(_methods(SYSTEM_LOG),),
        rests_on="a schema alone",
        slower=3,
        nouns="sys(?:tem)? ?logs?(?: lines?| messages?)?",
        states="plain new failed trouble",
    ),
    Builtin(
        "ccms",
        "Red nodes of the alert tree, such as response time, CPU and disk (RZ20)",
        "red CCMS nodes",
        "performance",
        (CCMS,),
        (*named("nodes, or branches"), _FOR),
        other_rights=(_methods(CCMS),),
        rests_on="a schema alone",
        slower=3,
        nouns="ccms(?: alerts?| nodes?)?|alert tree",
        states="plain new failed trouble",
    ),
    Builtin(
        "certificates",
        "The HTTPS certificate expires soon (STRUST)",
        "certificate",
        "custom",
        (certificates.OF_ADT,),
        (FilterField("within", "Only once it ends within this long", "30d"),),
        other_rights=("None: the TLS handshake shows it",),
        otherwise=(certificates.OF_CONTROL,),
        slower=12,
        nouns="(?:(?:ssl|tls|https) )?cert(?:ificate)?s?",
        states="plain shown expiring full trouble",
    ),
)
