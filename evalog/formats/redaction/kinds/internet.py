"""E-mail addresses and IP addresses, but not the code, git addresses and versions that look like them."""

import ipaddress
import re

from evalog.formats.redaction.findings import (
    EMAIL,
    END,
    IP_ADDRESS,
    PLACEHOLDER,
    START,
    Detector,
    Ranges,
    precedes,
)

_LETTER = "A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
_LOCAL = f"[{_LETTER}0-9._+-]"
_EMAIL = re.compile(
    rf"(?<!{_LOCAL})\.*+({_LOCAL}++(?:(?:'|%2[Bb]){_LOCAL}++)?(?:@|%40|\uff20)(?:[{_LETTER}0-9-]++\.){{1,8}}"
    rf"(?!(?:png|jpe?g|gif|svg|webp)\b)[{_LETTER}]{{2,}}+)"
)

_AT = re.compile("@|%40|\uff20")
_MAIL_ENDINGS = ("com", "org", "net", "edu", "gov", "info", "biz", "example")
_OPERATOR = re.compile(r"(?: [-+*]?= |\breturn | [+*] )$")
_REMOTE_PATH = re.compile(r":(?:~|[\w.-]{0,100}(?:/|\.git\b))")
_REMOTE_LOGIN = re.compile(r"(?:\b(?:ssh|git|sftp)://|\b(?:ssh|sftp) (?:-\w \S+ )*|://[^\s/@:]*:)$")
_MODULES = ("self", "np", "torch", "tf", "jnp")

_IPV4 = re.compile(
    rf"{START}(?:\d{{1,3}}\.){{3}}\d{{1,3}}{END}(?![-+][A-Za-z]|\.(?:tar|zip|jar|whl|dll)\b)", re.A
)
_IPV6 = re.compile(
    r"(?<![\w.])(?<![0-9a-f:]:)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}(?![\w(]|:\w|\.\d)", re.I | re.A
)
_VERSION_BEFORE = re.compile(
    r"(?:(?:version|\bver|\bv|release|build|firmware|driver|section|clause|\boid|upgraded?|updated?)s?"
    r"(?: (?:is|to|from|number))?[\s\"':=.(_]{0,6}|[=<>~!]= ?|[\^~]|[a-z]-|(?-i:[A-Z])\w*/)$",
    re.I,
)
_NETWORK_WORD = re.compile(
    r"(?<![a-z])(?:ip(?:v4)?s?|addr|address|host|server|dns|ping|gateway)(?![a-z])|://$", re.I
)


def _emails(text: str) -> Ranges:
    return (match.span(1) for match in _EMAIL.finditer(text) if _is_email(text, *match.span(1)))


def _is_email(text: str, start: int, end: int) -> bool:
    local, domain = _AT.split(text[start:end], 1)
    first, ending = domain.partition(".")[0], domain.rpartition(".")[2]
    if local == "git" or local.endswith(".git") or not local.strip("+-._"):
        return False
    if _REMOTE_PATH.match(text, end) or precedes(_REMOTE_LOGIN, text, start, 80):
        return False
    if ending.lower() in _MAIL_ENDINGS:
        return True
    # In Python, `a@b.transpose()` and `x@self.weight` multiply matrices.
    is_called = text[end : end + 1] in ("(", "_") or (
        text[end : end + 1] == "[" and not PLACEHOLDER.match(text, end)
    )
    is_operand = (len(local) <= 2 and len(first) <= 2) or precedes(_OPERATOR, text, start, 10)
    is_country = len(ending) == 2 and ending != "mT"
    return not (is_called or (is_operand and not is_country) or first in _MODULES)


def _ipv4_addresses(text: str) -> Ranges:
    for match in _IPV4.finditer(text):
        if not _is_someones(match[0]) or precedes(_VERSION_BEFORE, text, match.start(), 30):
            continue
        if match[0].endswith(".0") and re.match(r"/\d", text[match.end() : match.end() + 2]):
            continue  # It is a whole network.
        parts = [int(part) for part in match[0].split(".")]
        could_be_version = (max(parts[:3]) <= 30 and parts[:3] != [10, 0, 0]) or parts[2:] == [0, 0]
        if not could_be_version or precedes(_NETWORK_WORD, text, match.start(), 30):
            yield match.span()


def _ipv6_addresses(text: str) -> Ranges:
    for match in _IPV6.finditer(text):
        address = match[0] if match[0].endswith("::") else match[0].rstrip(":")
        groups = [group for group in address.split(":") if group]
        # A slice such as x[10::2], a name such as Face::add and a fingerprint are valid addresses too.
        is_slice = text[match.start() - 1 : match.start()] == "[" and len(groups) < 3
        is_shaped = len(groups) > 1 and 4 in map(len, groups if len(groups) == 8 else groups[:1])
        if is_shaped and re.search(r"\d", address) and not is_slice and _is_someones(address):
            yield match.start(), match.start() + len(address)


def _is_someones(text: str) -> bool:
    """Whether this is a valid address that could be one machine's: not this machine, any machine, or a mask."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or text.startswith(("0.", "255.")))


DETECTORS = [
    Detector(EMAIL, "@|%40|\uff20", _emails),
    Detector(IP_ADDRESS, r"\d\.\d{1,3}\.\d{1,3}\.\d", _ipv4_addresses),
    Detector(IP_ADDRESS, r"(?i)[0-9a-f]{4}:[0-9a-f]{0,4}:", _ipv6_addresses),
]
