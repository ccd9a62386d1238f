"""Secrets known only by what they are called: the values under keys such as `password`."""

import functools
import itertools
import re
from collections.abc import Iterator

from thoughtspan._recording.redaction.view import MASK, Hit, View

# How the name of a secret ends, in lower case and without separators.
_ENDINGS = tuple(
    """password passwords passwd passphrase pwd passcode passwordhash passwordconfirm
    passwordconfirmation dbpass smtppass mailpass userpass adminpass redispass
    secret secrets secretvalue secretstring secretkeybase token credential credentials
    authorization basicauth cookie cookies jsessionid phpsessid cvv cvc
    apikey apikeys accesskey secretkey privatekey signingkey encryptionkey masterkey accountkey
    subscriptionkey licensekey authkey appkey 密码 口令 密钥 秘钥 私钥 令牌""".split()  # noqa: SIM905
)
_WHOLE_NAMES = ("auth", "pin", "otp")
_HARMLESS = re.compile(
    r"\b(?:page|next|continuation|cursor|sync|first|last|per|[be]os|pad|unk|stop|max|num|input"
    r"|output|total|prompt|completion) token$|\b(?:prior|pre) ?authorization$|allow credentials$"
    r"|^(?:has|is|use|show|allow|requires?|needs?|with) (?:password|secret|credentials)$"
)
_BETWEEN_WORDS = re.compile(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])")
_KEY_LENGTH = 64
# These are everyday words too, so in text their value must look like a credential.
_EVERYDAY = frozenset(("token", "auth", "pin", "credential", "credentials", "cookies", "secrets"))

# Read backwards, every `key: value` and `key=value` starts with the same literal.
# The last letters are enough to pass over most keys; `is_secret_key` has the last word.
_TAILS = sorted({name[:-4:-1] for name in (*_ENDINGS, *_WHOLE_NAMES) if name.isascii()})
_TAIL = "|".join(
    f"{last}(?:{'|'.join(tail[1:] for tail in tails)})"
    for last, tails in itertools.groupby(_TAILS, key=lambda tail: tail[0])
)
_KEY_REVERSED = re.compile(
    rb":[ \t\"'\\\]*]{0,24}+(?=(\d?+(?:%b)[\w.-]{0,48}+" % _TAIL.encode()
    + rb"(?:(?<=yek) [a-z]{3,12}\b)?))"  # "API key" is two words.
)
_CHINESE_KEY = re.compile(r"(?:密[码钥]|口令|[秘私]钥|令牌)(?:[ \"'\\*]{0,8}+[:=]|([是为]?):?)")
_SPOKEN = re.compile(
    rb"password(?:(?<=--password) | is:? |(?<=<password)>(?=[^<]{1,256}+</|[^<]{256})([^<]++))"
)
_SPOKEN_VALUE = re.compile(r" ?[\"'`\u201c]?([!#-&(-+\--_a-~]{4,}+)")
_UNLIKE_A_WORD = re.compile(r"[\d@#$%^&_]|[a-z][A-Z]")

_GAP = re.compile(r">?(?:\*\* )?[ \t]{0,24}+")  # After `=>`, or a label in bold.
_OPENING = re.compile(r"(\[\s{0,64}+)?(?:[bru]|SecretStr\()?(\\{0,15}+)([\"'`])")
_NEXT_ITEM = re.compile(r"(,\s{0,64}+)[bru]?(\\{0,15}+)([\"'])")
_CLOSES_A_PROMPT = re.compile(r" ?\\*+[\"'](?:[,)}\]](?:[\s\"')}\]]|\Z)|\n|\Z)")
_SCHEME = re.compile(r"(?:basic|bearer|digest|token|negotiate|ntlm|apikey|bot) {1,8}+", re.I)
_TEXT = r"\u3000-\u9fff\uff00-\uffff"  # Where Chinese prose goes on.
_WORD = re.compile(
    rf"(?:[^\s\"'\\&;,<{_TEXT}]++|[&;,](?![\w.\[\]-]{{1,40}}+=|[\s\"'\\])|<(?!/)"
    r"|[\"'\\](?=[A-Za-z0-9]))*"
)
_LINE = re.compile(rf"(?:[^\n\r\"'\\{_TEXT}]++|(?<==)\\*+\"[^\"\n]*+\"|[\"'\\](?=[A-Za-z0-9]))*")
_NO_VALUE = re.compile(
    r"(?:null|none|nil|true|false|undefined|str|string|bytes|int|bool|secretstr|required|\*++"
    r"|\$\{?(?-i:[A-Z_]++)\}?|\{\{?[\w. ]++\}\}?|<[\w -]++>|\.\.\.)(?:[\s,;)}\]\"'\\]|\.?\Z)",
    re.I,
)
# Stack traces quote source lines, where a key is followed by an expression.
_CODE = re.compile(
    r"[=:{]|\[(?!\w)|\([\s\"']|[|>]-?\s"
    r"|(?:await )?[A-Za-z_][A-Za-z_.]*+[(\[](?:[\"'\\)\n]|\*\*|[A-Za-z_.]++[,()\[\]=])"
    r"|(?:self|this|os|settings|config|args|request|process\.env)\.[A-Za-z_]"
)
_VARIABLE = re.compile(r"[A-Za-z_.]++(?=[,)])|[a-z_]++\.[a-z_.]++(?!\S)")
_SENTENCE = re.compile(r"[A-Za-z][a-z]*+,? [A-Za-z]++(?!=)")
_CREDENTIAL = re.compile(r"(?=\S{0,64}\d)\S{6}|\S{16}|\d{4}")
_LINE_START = re.compile(r"(?:\A|\n)[ \t>-]*+\Z")
_LOOKAHEAD = 128


def is_secret_key(key: str) -> bool:
    return _is_secret_name(key[-_KEY_LENGTH:])


@functools.lru_cache(maxsize=2048)
def _is_secret_name(key: str) -> bool:
    words = _BETWEEN_WORDS.sub(" ", key).strip().lower()
    name = words.replace(" ", "")
    return name in _WHOLE_NAMES or (name.endswith(_ENDINGS) and not _HARMLESS.search(words))


def find(view: View) -> Iterator[Hit]:
    text = view.text
    keys = []
    if ":" in text or "=" in text:
        size = len(text)
        for match in _KEY_REVERSED.finditer(view.lower.replace(b"=", b":")[::-1]):
            keys.append((size - match.start(), size - match.end(1), size - match.start(1)))
    spoken = []
    if not text.isascii() and ("密" in text or "令" in text or "钥" in text):
        for chinese in _CHINESE_KEY.finditer(text):
            if chinese[1] is None:
                keys.append((chinese.end(), chinese.start(), chinese.start() + 2))
            else:
                spoken.append(chinese.end())
    if b"password" in view.lower:
        for match in _SPOKEN.finditer(view.lower):
            if not match[1]:
                spoken.append(match.end())
            elif match[1].strip(MASK.encode()):
                yield *match.span(1), "secret"
    for position in spoken:
        if (word := _SPOKEN_VALUE.match(text, position)) and _UNLIKE_A_WORD.search(word[1]):
            yield word.start(1), word.start(1) + len(word[1].rstrip(".")), "secret"
    done = 0
    for position, key_start, key_end in sorted(keys):
        if position > done and is_secret_key(text[key_start:key_end]):
            for start, done in _values(text, key_start, key_end, position):
                if scheme := _SCHEME.match(text, start, done):
                    start = scheme.end()
                if text[start:done].strip(MASK + " "):
                    yield start, done, "secret"


def _values(text: str, key_start: int, key_end: int, after: int) -> Iterator[tuple[int, int]]:
    """The value after a key's separator, or each string in a list of them."""
    key = text[key_start:key_end].lower()
    start = _end(_GAP, text, after)
    colon = text[after - 1] == ":"
    if key_end == after - 1 and colon and _CLOSES_A_PROMPT.match(text, after):
        return  # As in `input("Password: ")`.
    if opening := _OPENING.match(text, start):
        listed = opening[1]
        while opening:
            start = opening.end()
            end = _closing(text, start, len(opening[2]), opening[3], key in _EVERYDAY)
            if end is None:
                return
            if not _NO_VALUE.fullmatch(text, start, end):
                yield start, end
            opening = _NEXT_ITEM.match(text, end + len(opening[2]) + 1) if listed else None
        return
    ahead = text[start : start + _LOOKAHEAD]
    if _NO_VALUE.match(ahead) or _CODE.match(ahead) or (key.endswith("pwd") and ahead[:1] == "/"):
        return
    if (variable := _VARIABLE.match(ahead)) and variable[0].lower().endswith(key):
        return  # As in a stack trace's `connect(password=password)`.
    scheme = _SCHEME.match(ahead)
    if key in _EVERYDAY and not scheme and not _CREDENTIAL.match(ahead[: _end(_WORD, ahead, 0)]):
        return
    own_line = _LINE_START.search(text, max(key_start - 32, 0), key_start)
    if colon and not scheme and _SENTENCE.match(ahead) and not (own_line and "pass" in key):
        return  # As in "Invalid password: try again".
    header = colon and key.endswith(("cookie", "authorization"))
    if header or (own_line and key not in _EVERYDAY and (colon or text[key_start].isupper())):
        end = _end(_LINE, text, start)
    else:
        end = _end(_WORD, text, start + (scheme.end() if scheme else 0))
    yield start, start + len(text[start:end].rstrip(" ,;)}]"))


def _closing(text: str, start: int, escapes: int, quote: str, everyday: bool) -> int | None:
    """Where a quoted value ends. One that never closes was cut, and takes the rest of the text."""
    if everyday:
        head = text[start : start + _LOOKAHEAD].partition(quote)[0]
        if not (_SCHEME.match(head) or _CREDENTIAL.match(head)):
            return None
    position = start
    while (found := text.find(quote, position)) >= 0:
        backslashes = found - position - len(text[position:found].rstrip("\\"))
        # Each level of nesting doubles the backslashes, and adds one before a quote.
        if backslashes % (2 * escapes + 2) == escapes:
            return found - escapes
        position = found + 1
    return len(text)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
