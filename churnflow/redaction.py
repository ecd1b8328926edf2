"""Keeping passwords and tokens out of messages, parameters and reports."""

import re
from urllib.parse import unquote

LOGIN = re.compile(r"(?:(?<=http://)|(?<=https://))\S*@|(?<=://)[^\s/:]*:\S*@")
"""Up to the last @, since a password may hold one that nobody escaped.

A user without a password may be a token over HTTP. Elsewhere it is a name, such as a container's.
"""

SECRET_FIELD = re.compile(
    r"(?i)([?&;][\w.-]*(?:pass|pwd|token|secret|sig|key|credential|odbc_connect)[\w.-]*=)([^\s&]+)"
)

HIDDEN = "***"


def without_secrets(text: str, *addresses: str | None) -> str:
    """`text` with no URI's credentials, and with those of `addresses` gone wherever they stand.

    >>> without_secrets("postgresql://ann:p@ss/word@db/mlflow?sslmode=require&password=x")
    'postgresql://db/mlflow?sslmode=require&password=***'
    >>> without_secrets("'open sesame@host' is no port", "ann:open sesame@host")
    "'***@host' is no port"
    >>> without_secrets("models:/a@champion, sqlite:////ann@work/mlflow.db, abfss://models@lake")
    'models:/a@champion, sqlite:////ann@work/mlflow.db, abfss://models@lake'
    """
    replacements: dict[str, str] = {}
    for address in filter(None, addresses):
        login = _login(address)
        replacements |= dict.fromkeys(_secrets(address, login), HIDDEN)
        replacements[address] = address.replace(f"{login}@", "", 1) if login else address
    if replacements:
        known = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
        text = re.sub(rf"(?<!\w)(?:{known})(?!\w)", lambda found: replacements[found[0]], text)
    return SECRET_FIELD.sub(rf"\1{HIDDEN}", LOGIN.sub("", text))


def with_password_variable(url: str) -> str:
    """A database's URL as it may be written down, to be used again.

    >>> with_password_variable("postgresql://ann:p@ss@db/crm?token=${TOKEN}")
    'postgresql://ann:${DATABASE_PASSWORD}@db/crm?token=${TOKEN}'
    """

    def variable(found: re.Match[str]) -> str:
        return (
            found[0] if re.fullmatch(r"\$\{\w+\}", found[2]) else found[1] + "${DATABASE_PASSWORD}"
        )

    return SECRET_FIELD.sub(variable, re.sub(r"(://[^/:]*:)(.*)(?=@)", variable, url))


def _login(address: str) -> str:
    login = address.split("://", 1)[-1].rpartition("@")[0]
    has_password = re.match(r"(?!models:/)[^/:]*:", login)
    return login if has_password or address.startswith("http") else ""


def _secrets(address: str, login: str) -> set[str]:
    found = {login.split(":", 1)[-1], *(value for _, value in SECRET_FIELD.findall(address))}
    found |= set(map(unquote, found))
    # A parser that trips on an unescaped character quotes the password up to it, or from it.
    pieces = {piece for each in found for piece in re.split(r"[/?#@:;=]", each)}
    return (found | pieces) - {""}
