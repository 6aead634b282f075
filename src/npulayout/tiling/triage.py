"""`explain_error`: finds runtime codes and symptoms in whatever a user pastes."""

import re
import unicodedata

from npulayout.core.errors import nearest
from npulayout.tiling.errors import TilingError
from npulayout.tiling.fields import MAX_TEXT
from npulayout.tiling.troubles import CODES, SYMPTOMS, Trouble

_BY_TOKEN = {
    token.lower(): each for each in CODES for token in (str(each.code), hex(each.code or 0), each.name)
}
# The microseconds of a timestamp have six digits too.
_TOKEN = re.compile(r"(?<!\d\.)\b(?:\d{6}|0x[0-9a-f]+|acl\w+)\b", re.ASCII)
_FAMILIES = {
    "107": "a bad argument to the runtime",
    "161": "a bad argument to aclnn",
    "207": "a resource that the runtime lacks",
    "361": "a failed runtime call inside aclnn",
    "507": "a failure in the runtime or on the device",
    "561": "a failure inside aclnn",
}


def explain_error(code_or_text: int | str) -> tuple[Trouble, ...]:
    """The runtime codes in a number, a name or a log, in their order, then the symptoms it describes."""
    text = str(code_or_text)
    if len(text) > MAX_TEXT:
        raise TilingError(f"The text has over {MAX_TEXT} characters. Keep the lines around the first error.")
    given = re.sub(r"\x1b\[[0-9;]*m", "", unicodedata.normalize("NFKC", text)).strip()
    text = given.lower()
    tokens = [re.sub("^0x0+", "0x", token) for token in _TOKEN.findall(text)]
    found = [_BY_TOKEN[token] for token in tokens if token in _BY_TOKEN]
    # A long log with a code in it is likely to say "zero" or "slow" somewhere by chance.
    if not found or len(text) < 300:
        found += [each for each, words in SYMPTOMS.items() if re.search(words, text, re.ASCII)]
    # A trap's or a timeout's code already has that symptom's causes.
    explained = {each.causes for each in found if each.code}
    found = [each for each in found if each.code or each.causes not in explained]
    if found:
        return tuple(dict.fromkeys(found))
    hint = nearest(text, [*(each.name for each in CODES), *(each.name for each in SYMPTOMS)])
    if number := next((token for token in tokens if token[:3] in _FAMILIES), None):
        hint = f" Codes that start with {number[:3]}, as {number} does, stand for {_FAMILIES[number[:3]]}."
    raise TilingError(
        f"No known code or symptom is in {given[:80]!r}.{hint} `npulayout error` alone lists the known ones."
    )
