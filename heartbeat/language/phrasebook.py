"""The phrases of a question or a watch, but for those that the checks declare."""

from heartbeat.language.amounts import LENGTH, NUMBER
from heartbeat.language.choosing import MESSAGE_TYPES
from heartbeat.language.marking import MARK
from heartbeat.language.timewords import MONTH, TIME, WEEKDAY
from heartbeat.sap.requests import REQUEST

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
_SHOUTED = "NO|OK|NEVER|ONLY|NOT|ALL|ANY|NEW|NOW|SAP|RFC|SSL|TLS|ASAP|SMS|TEAMS|SLACK"
NAME = (
    rf'"[^"]+"|(?=[^ ]*[a-z])[a-z0-9/]*[_*][\w*/-]*|/\w+/\w+|(?!(?:{_ENGLISH})\b)[zy][a-z0-9]+'
    rf"|(?-i:(?!(?:{_SHOUTED})\b)[A-Z][A-Z0-9]{{1,}}(?:-[A-Z0-9]+)*)|{MESSAGE_TYPES}"
)
A_SYSTEM = rf"(?-i:(?!{_SHOUTED}|EDI|ALE|CRM)[A-Z][A-Z0-9]{{2}})"
PREFIX = (
    r"(?P<prefix>(?:(?:that|which) )?"
    r"(?:(?:start|begin|beginn|end)(?:s|ing)? with|contain(?:s|ing)?))"
)

# Each group fills the slot of its name. Of two phrases that are equally long, the first wins.
PHRASES = (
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
    rf"(?<=overdue |delayed )by (?P<older>{LENGTH})(?: or more)?",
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
    PREFIX,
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
