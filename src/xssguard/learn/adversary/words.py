"""Words, names and hosts. Attacks and look-alikes share them, so that none gives a label away."""

import re
import string

from xssguard.learn.adversary.choices import Choices

_NOUNS = """account address album answer article badge banner basket board book budget button
card cart chapter chart city client colour comment course customer draft entry folder garden guest
hotel invoice item journey kitchen label lesson letter market member menu message note offer order
page panel parcel photo price product profile question receipt recipe report result review room row
season shelf station story table task team ticket topic total user village widget winter"""
_VERBS = """add apply build check choose count draw edit fill handle hide init keep load make mark
merge note pick play read refresh render reset run save send show sort start track update view"""
_ADJECTIVES = """big blue bright cheap clear early empty fresh green heavy last late little local
main new next old plain quick quiet red short simple small spare useful warm wide young"""
NOUNS, VERBS, ADJECTIVES = _NOUNS.split(), _VERBS.split(), _ADJECTIVES.split()

_SENTENCES = (
    "The {a} {n} was better than our {m}.",
    "Please {v} the {n} before the {a} {m} arrives.",
    "I could not {v} my {n}, so I asked for a {a} one.",
    "Thanks for the {a} {n}!",
    "Can you {v} the {n} on day {d}?",
    "We have {d} {n}s and one {a} {m}.",
    "{a} {n} {m}",
    "Vielen Dank für die schnelle Lieferung von {d} Stück.",
    "La commande {d} est arrivée hier, merci beaucoup.",
    "¿Dónde puedo encontrar el pedido número {d}?",
    "Спасибо, заказ {d} уже получен.",
    "我们已经收到第{d}号订单。",
    "ご注文{d}を承りました。",
    "شكرا لكم على الطلب {d}",
)
# RFC 2606 keeps these names from ever belonging to anyone.
RESERVED_DOMAINS = ("example", "example.com", "example.org", "example.net", "test", "invalid")


def word(c: Choices) -> str:
    return c.choice(c.choice((NOUNS, NOUNS, VERBS, ADJECTIVES)))


def number(c: Choices) -> str:
    return str(c.randrange(10 ** c.choice((1, 1, 2, 3, 5, 9))))


def token(c: Choices, shortest: int = 3, longest: int = 10) -> str:
    alphabet = c.choice((string.ascii_lowercase, string.ascii_letters + string.digits))
    rest = c.choices(alphabet, k=c.randint(shortest, longest) - 1)
    return c.choice(string.ascii_lowercase) + "".join(rest)


def identifier(c: Choices) -> str:
    """A name that no browser defines, so that calling it does nothing but throw."""
    verb, noun = c.choice(VERBS), c.choice(NOUNS)
    return c.choice(
        (
            verb + noun.title(),
            f"{verb}_{noun}",
            noun,
            c.choice("abcdefghkmnpqstuvwxyz_"),
            token(c, 2, 6) + number(c)[:2],
            f"_{noun}",
        )
    )


def host(c: Choices) -> str:
    return f"{c.choice((word(c), token(c, 1, 6).lower(), 'www', 'cdn'))}." + c.choice(
        RESERVED_DOMAINS
    )


def url(c: Choices, ending: str = "") -> str:
    path = "/".join(c.choice((word(c), token(c, 1, 5))) for _ in range(c.randint(1, 2)))
    return f"{c.choice(('http://', 'https://', '//'))}{host(c)}/{path}{ending}"


def sentence(c: Choices) -> str:
    return c.choice(_SENTENCES).format(
        a=c.choice(ADJECTIVES), n=c.choice(NOUNS), m=c.choice(NOUNS), v=c.choice(VERBS), d=number(c)
    )


def prose(c: Choices) -> str:
    """Honest text that leaves no context, so that it is safe beside any sample."""
    if c.honest:
        return re.sub(r"""[<>"'`\\$*/=&%{}\s]+""", " ", c.choice(c.honest)[:600])
    return " ".join(sentence(c) for _ in range(c.choice((1, 1, 2, 3, 6, 12))))
