"""Names come from the trace. Wherever they are written, they stay text."""

import re

# Controls, line separators, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\w):(?=//)|(?<=www)\.")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def printable(text: str) -> str:
    """With control characters spelt out, as in `\\x1b`."""
    return (
        text if text.isprintable() else _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    )


def encodable(text: str) -> str:
    """A file's name need not be UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def log_line(line: str) -> str:
    """CI runners obey lines of their log that look like commands."""
    line = line.replace("##[", "##\\[").replace("##vso[", "##vso\\[").replace("##teamcity[", "##teamcity\\[")
    return line.replace("::", "\\::", 1) if line.lstrip().startswith("::") else line


def markdown_text(text: str) -> str:
    text = _MARKDOWN.sub(r"\\\g<0>", printable(text))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"^(\s*):(?=:)", r"\1&#58;", text)  # in a CI log, the line would be a command
    # GitHub would notify whoever `@name` names, and link `#3` to an issue.
    return re.sub(r"(?<!\w)(@(?=[A-Za-z])|#(?=\d))", r"\1&#8203;", text)


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
