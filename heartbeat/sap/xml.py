"""XML from SAP. It may name no entity, file or address."""

from lxml import etree

from events.model.errors import Trouble
from events.model.text import one_line

_PARSER = etree.XMLParser(
    resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
)


def root_of(body: bytes, source: str, tag: str | None = None) -> etree._Element:
    try:
        root = etree.fromstring(body, _PARSER)
    except etree.XMLSyntaxError as error:
        problem = f"is not sound XML ({one_line(error.msg, 100)})"
    else:
        if root.getroottree().docinfo.internalDTD is not None:
            problem = "declares a document type, which SAP never does"
        elif tag and root.tag != tag:
            problem = "is another kind of document than was asked for"
        else:
            return root
    raise Trouble("bad-reply", f"The reply from {source} {problem}.")
