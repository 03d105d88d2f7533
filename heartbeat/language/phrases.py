"""Reads a sentence about a check as phrases in any order. At each place the longest one wins."""

import re
from collections.abc import Iterator
from functools import cache

from heartbeat.language import lexicon
from heartbeat.language.amounts import LENGTH, NUMBER
from heartbeat.language.choosing import MESSAGE_TYPES
from heartbeat.language.marking import MARK, Slots
from heartbeat.language.timewords import MONTH, TIME, WEEKDAY
from heartbeat.sap.requests import REQUEST

UNKNOWN = "unknown"  # the slot of words that are in no phrase

_A_LENGTH = rf"{LENGTH}|minute|half[- ]hour|hour|day|week"
_MORE = "more than|over|above|exceed(?:s|ing)?|greater than|beyond|>=?|cross(?:es)?|pass(?:es)?"
_CLOCK = r"\d\d?(?::\d\d)?(?: ?[ap]m| o'clock)?|noon|midnight"
_EXACT = r"\d\d?:\d\d(?: ?[ap]m)?|\d\d? ?[ap]m|noon|midnight"
_DAY = rf"{WEEKDAY}s?|day|morning|evening|night|(?:week|work|working |business )days?|weekends?"
_DAYS = (
    rf"(?:every|each) (?:{_DAY})(?:(?: and| or|-| to)? ?(?:{_DAY}))*|daily|nightly"
    rf"|(?:on |during )?(?:{WEEKDAY}s|(?:week|work|working |business )days|weekends"
    rf"|{WEEKDAY} ?(?:-|to) ?{WEEKDAY})"
)
# Any schedule that the calendar takes. It must say that it recurs, and at what time.
_ON_THE_CLOCK = rf"(?:{_EXACT}|:\d\d)(?= |$)"
_RECURS = (
    rf"(?:every|each|daily|hourly|month|quarter|year|weekdays|{WEEKDAY}s"
    r"|\d\d?(?:st|nd|rd|th) and)\b"
)
_OF_THE_CALENDAR = (
    rf"(?>(?:{_ON_THE_CLOCK}|{_DAY}|(?:\d\d? )?{MONTH}|daily|hourly"
    r"|(?:month|quarter|year)(?:[- ]end)?"
    rf"|first|second|third|fourth|last|\d\d?(?:st|nd|rd|th)|{WEEKDAY}-{WEEKDAY}"
    r"|(?:africa|america|asia|australia|europe|pacific)/[\w/]+|utc|cet)(?= |$))"
)
_IN_A_SCHEDULE = rf"(?>{_OF_THE_CALENDAR} |(?:every|each|on|at|the|of|and|end) )"
_SCHEDULE = (
    rf"(?={_IN_A_SCHEDULE}*{_RECURS})(?={_IN_A_SCHEDULE}*{_ON_THE_CLOCK})(?!and |of )"
    rf"{_IN_A_SCHEDULE}+{_OF_THE_CALENDAR}"
)
_CRON = r"(?:[\d*][\d*/-]* ){2}[\d*L][\w*/-]* [\w*/-]+ [\w*/#-]+"
HIGH = "critical|urgent(?:ly)?|important|p1"
_PRIORITY = f"high|medium|low|normal|{HIGH}"
_ALERT = "alerts?|notifications?|message|line|note|notice|heads[- ]up|warning|ping|page|shout"
_ENGLISH = "yes|yet|yesterday|years?|yellow|you|your|zero|zones?|zombies?"
_SHOUTED = "NO|OK|NEVER|ONLY|NOT|ALL|ANY|NEW|NOW|SAP|RFC|ASAP|SMS|TEAMS|SLACK"
_PROCESS_TYPES = {"di": "DIA", "ba": "BTC", "bt": "BTC", "up": "UPD", "sp": "SPO"}
NAME = (
    rf'"[^"]+"|(?=[^ ]*[a-z])[a-z0-9/]*[_*][\w*/-]*|/\w+/\w+|(?!(?:{_ENGLISH})\b)[zy][a-z0-9]+'
    rf"|(?-i:(?!(?:{_SHOUTED})\b)[A-Z][A-Z0-9]{{1,}}(?:-[A-Z0-9]+)*)|{MESSAGE_TYPES}"
)
_A_SYSTEM = rf"(?-i:(?!{_SHOUTED}|EDI|ALE|CRM)[A-Z][A-Z0-9]{{2}})"
_PREFIX = (
    r"(?P<prefix>(?:(?:that|which) )?"
    r"(?:(?:start|begin|beginn|end)(?:s|ing)? with|contain(?:s|ing)?))"
)
_LINK = re.compile(rf"(?:(?:{_PREFIX}|named|called|like|matching|=) )?", re.I)  # label to value

# Each group fills the slot of its name. Of two phrases that are equally long, the first wins.
_PHRASES = (
    # What is asked for
    r"(?P<watch>(?:start |begin |keep )?(?:monitor|watch|track|follow)(?:ing)?(?: out)?|look out"
    r"|^(?:i am |we are )?wait(?:ing)? (?:on|for)|keep (?:an eye|tabs|watch|track) (?:on|out|of)"
    r"|(?:add|create|set ?up|put|new)(?= (?:\S+ ){0,5}"
    r"(?:monitor|monitoring|watch|alert|task|check) ))",
    rf"(?P<alert>(?:alert|notify|ping|warn|inform|intimate|message|page|wake|nudge|buzz|poke|alarm)"
    r"(?: me| us)?(?: up)?"
    rf"|(?:call|text|write(?: to)?) (?:me|us)|warning|let (?:me|us) know|lmk|scream|shout|yell"
    rf"|holler|flag"
    rf"|heads[- ]up"
    rf"|(?:(?:send|give|drop) (?:me|us)|(?:i|we) (?:want|need|would like)|raise|send|get|want|need)"
    rf" (?:an? )?(?:{_ALERT})|(?:should |(?:want|need|would like) to )?(?:be|get) (?:alerted"
    rf"|notified|told|informed|warned"
    rf"|paged|pinged)"
    r"|keep (?:me|us) (?:posted|informed))(?: if (?:it is |it does )?not| otherwise)?",
    r"(?P<watch>report to (?:me|us))",
    r"(?P<tell>(?:tell|remind) (?:me|us)|report(?: back)?|(?:(?:i|we) )?(?:(?:want|need) to )?know)"
    r"(?: if (?:it is |it does )?not| otherwise)?",
    r"(?P<alert>(?:should )?(?:raise|trigger|fire|cause) an?)(?= \S+ (?:prio\w* )?alert)",
    r"(?P<alert>(?:(?:i|we) (?:want|need|would like)|send (?:me|us)) an?)"
    r"(?= \S+ (?:prio\w* )?alert)",
    r"(?P<tell>(?:i|we) (?:want|need|would like) to hear)",
    r"(?P<watch>from now on|going forward|in (?:the )?future)",
    r"(?P<must>(?:must|has to|have to|needs? to|should)(?: be| have)?|make sure(?: that)?|ensure)",
    r"(?P<polls>(?:re-?)?check(?:ing)?(?: on)?|poll(?:ing)?|scan|verify|confirm)",
    r"(?P<looks>(?:show|give|get)(?: me| us)|show|list|display|pull up|(?:i|we) need(?= the)"
    r"|(?:have|take) a (?:quick )?look"
    r"|(?:quick )?look(?: up)?|see|find(?: out)?|how (?:many|much)|what about|count)",
    r"(?P<asks>(?:with )?(?:what|which)(?: (?:return code|rc))?|who|how|why|where)",
    r"(?P<when>(?:only |immediately )?(?:when(?:ever)?|if)|if and when|whether|once|as soon as"
    r"|the (?:moment|minute|second)|in case|(?:any|every|each) ?time)",
    # A task's fields
    rf"(?:as |at |with |make (?:it|that) )?(?:an? )?(?P<priority>{_PRIORITY})[ -]prio(?:rity)?",
    rf"prio(?:rity)? (?:to |is )?(?P<priority>{_PRIORITY})",
    rf"(?:as |make (?:it|that) |(?:this|it) is )?(?P<priority>{HIGH})",
    r"(?P<priority>high|medium|low)(?= $| every )",
    rf"(?:an? )?cool[- ]?down (?:of |to )?(?P<cooldown>{_A_LENGTH})",
    rf"(?P<cooldown>{LENGTH}) cool[- ]?down",
    rf"(?:at most|no more than|max) once (?:(?:every|per|in) )?(?P<cooldown>{_A_LENGTH})",
    rf"(?:an? )?(?:alert )?threshold (?:of |to )?(?P<over>{NUMBER})",
    rf"(?P<days>{_DAYS}) (?:at )?(?P<clock>{_EXACT})",
    rf"(?P<days>{_DAYS}) (?P<clock>at \d\d?(?: o'clock)?)",
    rf"at (?P<clock>{_CLOCK}) (?P<days>{_DAYS})",
    rf"(?:every|each|once (?:every|per|an?)) (?P<every>{_A_LENGTH})",
    r"(?P<every>hourly|daily)",
    rf"(?P<days>{_DAYS})",
    rf"(?P<clock>{_SCHEDULE})",
    rf'(?:(?:on|by|with) )?(?:the )?(?:cron|schedule|cron schedule) (?P<clock>{_CRON}|"[^"]+")',
    rf"(?:only )?between (?P<hours>(?:{_CLOCK}) and (?:{_CLOCK}))",
    rf"(?:only )?(?:from )?(?P<hours>(?:{_CLOCK})(?: ?- ?| to )(?:{_CLOCK}))",
    r"(?:only )?(?:(?:during|in|within) )?(?P<hours>(?:business|office|working) hours)",
    r"(?:for |label(?:led)? )?(?:the )?team[ =](?P<team>[\w-]+)",
    r"for the (?P<team>[\w-]+) team",
    r"(?:via|through|over|using|source) (?P<source>sapcontrol|rfc)",
    r"(?P<once>(?:only|just) once|once only)",
    r"(?:then )?(?P<once>stop|remove (?:it|the task)) (?:afterwards|when done)",
    rf"(?:(?:starting|beginning|start)(?: from)?|from|as of) (?P<starts>{TIME})",
    rf"(?:until|till|til) (?P<until>{TIME})",
    r"(?P<until_done>until|till)",
    rf"for the next (?P<lasting>{_A_LENGTH})",
    # Limits and times
    rf"(?:(?:{_MORE}|past|reach(?:es)?|hits?|at(?: least)?) )?"
    rf"(?P<percent>{NUMBER}) (?:%|percent)(?: or more)?",
    rf"(?:for )?(?:{_MORE}|longer than|older than|at least|after) (?P<older>{LENGTH})",
    rf"(?:go(?:es)?|gets?|(?P<state>runs?|running)) past (?P<older>{LENGTH})",
    rf"(?<=overdue |delayed )by (?P<older>{LENGTH})",
    rf"at least (?:once )?(?:every|each|per|an?) (?P<within>{_A_LENGTH})",
    rf"(?:for )?(?P<older>{LENGTH}) (?:or (?:more|longer|older)|old)",
    rf"(?:{_MORE}|past) (?P<over>{NUMBER})",
    rf"(?:for )?(?P<older>{LENGTH})(?= (?:late|overdue|behind))",
    rf"at least (?P<least>{NUMBER})",
    rf"(?P<least>{NUMBER})(?: or more|\+)",
    rf"for (?P<span>{LENGTH})",
    r"(?:(?:(?:with)?in|over|for|from|during|of) )?(?:the )?(?:last|past) "
    rf"(?P<within>{_A_LENGTH})",
    rf"(?:(?:with)?in|per) (?P<within>{_A_LENGTH})",
    rf"(?:with)?in (?:the next|less than|under) (?P<ahead>{_A_LENGTH})",
    rf"(?:(?:less than|under) )?(?P<ahead>{LENGTH}) left",
    rf"(?P<ahead>{LENGTH}) (?P<when>before|ahead of|ahead|in advance)",
    rf"is (?P<by>{_EXACT})",
    rf"(?:by|before|latest (?:at|by)|deadline(?: is| of)?) (?P<by>{_CLOCK})"
    r"(?: sharp| at the latest| latest)?",
    rf"(?:by|before) (?P<by>{_CLOCK}) in the (?P<days>morning|evening)",
    rf"(?:by|before) (?P<by>{_SCHEDULE})",
    rf"since (?P<since>{TIME}|{LENGTH}|{_CLOCK})",
    r"(?:right |just )?now|atm|at present|at the moment|currently|so far|yet|already|still"
    r"|lately|recent(?:ly)?",
    r"(?P<during>overnight)|(?P<during_>(?:during|in) the night)",
    rf"(?:for |during )?(?P<during>{TIME})",
    # Systems and names
    rf"(?:(?:sap )?system )?(?P<system>{MARK}\S+)(?: (?:system|box))?",
    r"(?P<everywhere>(?:all|every|each|any)(?: (?:the|our|sap))? systems?|everywhere|anywhere)",
    rf"(?P<transport>{REQUEST})",
    r"(?P<status>[0-7]\d)s",
    r"(?:status(?:es)?|in|at|to) (?P<status>[0-7]\d)(?:(?: or| and)? (?P<status_>[0-7]\d))?",
    r"(?P<except>(?:but )?(?:except|exclude|excluding|ignoring|ignore|skip(?:ping)?|leave out"
    r"|leaving out|other than|apart from|without)(?: for| from)?|but not)",
    r"(?P<from>from|to)",
    r"(?P<for>for|of|under)",
    r"(?P<in>in)",
    r"(?P<doer>(?-i:[A-X][A-Z0-9]{3,}))(?= (?:gets?|got|causes?|caused|ha[ds]|have) .*dump)",
    r"(?P<by_user>(?:(?:caused|started|scheduled|run|owned|created|held) )?by)",
    _PREFIX,
    r"(?P<into>into)",
    r"(?P<occurs>new|appears?|occur(?:s|red)?|happen(?:s|ed)?|(?:show|pop|turn)(?:s|ed)? up"
    r"|(?:comes?|came) (?:in|up)|(?:you|we) (?:see|find|get|have)|found|logged|throw[sn]?|threw"
    r"|cause[sd]?|makes(?= a)|produce[sd]?|generate[sd]?|creates)",
    r"(?P<process>dialog|dia|background|batch|btc|update|upd|spool)(?= (?:work ?process|wp|queue))",
    r"(?P<and>and|or)",
    r"(?P<only>only|just)",
    # Words that add nothing
    r"an?|any|it|its|they|them|is|are|was|were|has|have|had|gets?|got|getting|been|be|goes|go"
    r"|gone|went|becomes?|that|with|there|(?:number|count|list|status|state) of|some|one|something"
    r"|anything|anyone|anybody|someone|somebody|ever|the|my|our|all|on|at|about|then|do"
    r"|does|did|we|i|me|us|every|each|named|called|like|matching|task|entries|entry|also|again|but"
    r"|looks?|looking|doing|status|current|latest|sap|quick|immediately|right away|asap|stays?|will"
    r"|remains?|being|their|side|soon|starts?|turns?|alerts|messages|lines|calls|ones"
    r"|up for|shows?|says?|seen|am|stuff|things|as|whole|please|can|could"
    r"|seeing|having|showing|going on|end(?:s|ed)? up|made|comes?|coming|by any chance|at all|else"
    r"|straight away|right now|too|much|many|sure|properly|actually|really|than that|present"
    r"|exists?|so|those|these|this|sent|sending|to send|going out|processing|posting|to post|to be"
    r"|leave|keeps?|starting|written|otherwise|colleague|(?:of )?(?:run ?time|duration)",
)


@cache
def _readers() -> list[re.Pattern[str]]:
    nouns = (f"(?P<thing>{lexicon.nouns_of(check)})" for check in lexicon.spoken_checks())
    states = (f"(?P<state>{pattern})" for pattern in lexicon.STATES.values())
    last = (
        r"(?P<system>[a-z][a-z0-9]{2}\d{3}(?<![zy]\w{5}))",
        rf"(?:in|on|into|monitor|watch) (?P<system>{_A_SYSTEM})",
        f"(?P<name>{NAME})",
        r"(?P<number>\d{1,3})",
    )
    return [_compiled(pattern) for pattern in dict.fromkeys((*_PHRASES, *nouns, *states, *last))]


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?:{pattern})", re.IGNORECASE | re.ASCII)


@cache
def _label() -> list[re.Pattern[str]]:
    return [_compiled(f"(?P<label>{words})") for words in dict.fromkeys(lexicon.all_labels())]


def _longest(readers: list[re.Pattern[str]], text: str, at: int) -> re.Match[str] | None:
    """A pattern's own alternatives come in any order, so each end of a word is tried."""
    ends = [gap.start() for gap in re.finditer(" ", text[at:])][:14]
    for end in reversed(ends):
        for reader in readers:
            found = reader.fullmatch(text, at, at + end) or _peeking(reader, text, at, at + end)
            if found:
                return found
    return None


def _peeking(reader: re.Pattern[str], text: str, start: int, end: int) -> re.Match[str] | None:
    """For a phrase that depends on the words after it."""
    found = reader.match(text, start)
    return found if found and found.end() == end else None


def _phrases(text: str) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(text):
        label = _longest(_label(), text, at)
        found = _longest(_readers(), text, at)
        link = _LINK.match(text, label.end() + 1) if label else None
        value = _value(text, link.end()) if link else ""
        if label and link and value and (not found or found.end() <= label.end()):
            yield "label", label[0]
            if link["prefix"]:
                yield "prefix", link["prefix"]
            yield "name", value
            at = link.end() + len(value) + 1
        elif found:
            if found.lastgroup == "name" and (label := _label_after(text, found.end() + 1)):
                yield from (("label", label[0]), ("name", found[0]))
                at = label.end() + 1
                continue
            yield from (
                (slot.rstrip("_"), said) for slot, said in found.groupdict().items() if said
            )
            at = found.end() + 1
        else:
            word = text[at : text.index(" ", at)]
            yield UNKNOWN, word
            at += len(word) + 1


def _label_after(text: str, at: int) -> re.Match[str] | None:
    """As in "ZWM* programs"."""
    label = _longest(_label(), text, at)
    is_its_own = label and not _longest(_readers(), text, at) and not _value(text, label.end() + 1)
    return label if is_its_own else None


def _value(text: str, at: int) -> str:
    """After a label such as "user", a word that is in no phrase is a name too."""
    if at >= len(text):
        return ""
    found = _longest(_readers(), text, at)
    if found is None:
        word = text[at : text.index(" ", at)]
        following = _longest(_readers(), text, at + len(word) + 1)
        describes_it = following and following.lastgroup == "thing"  # as in "user facing dumps"
        may_be_one = re.fullmatch(r"(?!not?$|never$)[\w*/-]+(?<!ly)", word, re.ASCII)
        return word if may_be_one and not describes_it else ""
    is_in_capitals = found[0].isupper() and found[0].isalpha()  # as in "subobject IMPORT"
    is_an_id = found.lastgroup == "system" and re.fullmatch(r"\w+", found[0])
    is_a_name = found.lastgroup in ("name", "number", "doer") or is_in_capitals or is_an_id
    return found[0] if is_a_name else ""


def _shape(words: str) -> str:
    """The pattern that "starting with", "ending with" or "containing" makes of a name."""
    if "contain" in words:
        return "*{}*"
    return "*{}" if "end" in words else "{}*"


def read(text: str) -> Slots:
    """Of a marked text. Each name is in the slot of what introduced it, such as "label user"."""
    slots: Slots = {}
    introducer = "name"
    shape = "{}"
    for slot, said in _phrases(f"{text} "):
        said = said.replace(MARK, "").strip('"')
        is_open_exception = introducer == "except" and "except" not in slots
        if slot == "process":
            slot, said = "name", _PROCESS_TYPES[said.lower()[:2]]
        if slot == "name":
            slot, said = introducer, shape.format(said)
        elif slot == "label":
            introducer = f"{'except ' if is_open_exception else ''}label {said.lower()}"
            continue
        elif slot == "doer":
            slot = "by_user"
        elif slot in ("for", "in", "from"):
            introducer = introducer if is_open_exception else slot
            continue
        elif slot in ("except", "by_user"):
            introducer = slot
            slots.setdefault(f"said {slot}", []).append(said)
            continue
        elif slot == "prefix":
            shape = _shape(said.lower())
            continue
        elif slot != "and" and not is_open_exception:
            introducer, shape = "name", "{}"
        elif slot in ("state", "system"):  # "except failed ones"
            slot = UNKNOWN
        slots.setdefault(slot, []).append(said)
    return slots
