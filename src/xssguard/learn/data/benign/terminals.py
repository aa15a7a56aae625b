"""What templates cannot list: random characters, made-up words and encoded bytes."""

import base64
import string
import uuid
from collections.abc import Callable
from random import Random


def _span(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


ALPHABETS = {
    "digit": string.digits,
    "hex": "0123456789abcdef",
    "lower": string.ascii_lowercase,
    "upper": string.ascii_uppercase,
    "letter": string.ascii_letters,
    "alnum": string.ascii_letters + string.digits,
    "base36": string.ascii_lowercase + string.digits,
    "urlsafe": string.ascii_letters + string.digits + "-_",
    "crypt": string.ascii_letters + string.digits + "./",
    "tracker": string.ascii_letters + string.digits + "-_.*~!$()|@+/=",
    "punctuation": string.punctuation,
    "printable": _span(0x21, 0x7E),
    "printable_or_space": _span(0x20, 0x7E),
    "latin1": _span(0x20, 0x7E) + _span(0xA1, 0xFF),
    "han": (
        "的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动同工也能下过"
        "子说产种面而方后多定行学法所民得经十三之进着等部度家电力里如水化高自二理起小物现实加量都两体"
        "制机当使点从业本去把性好应开它合还因由其些然前外天政四日那社义事平形相全表间样与关各重新线内"
        "数正心反你明看原又么利比或但质气第向道命此变条只没结解问意建月公无系军很情者最立代想已通并提"
        "直题程展五果料象员位入常文总次品式活设及管特件长求老头基资边流路级少图山统接知较将组见计别手"
        "页网搜索登录册购买价格订单视频评论首推荐广告载击户码验证错误败链标签脚浏览器體學國說這會"
    ),
    "rare_han": _span(0x4E00, 0x9FA5),
    "hiragana": _span(0x3041, 0x3093),
    "katakana": _span(0x30A1, 0x30F3) + "ー",
    "hangul": _span(0xAC00, 0xD7A3),
    "cyrillic": _span(0x430, 0x44F) + "оеаинтс" * 3,
    "greek": _span(0x3B1, 0x3C9),
    "arabic": _span(0x627, 0x63A) + _span(0x641, 0x64A),
    "hebrew": _span(0x5D0, 0x5EA),
    "devanagari": _span(0x915, 0x939) + _span(0x93E, 0x94D),
    "thai": _span(0xE01, 0xE39),
    "georgian": _span(0x10D0, 0x10F0),
    "tamil": _span(0xBAE, 0xBB9) + _span(0xBBE, 0xBC2),
    "emoji": _span(0x1F600, 0x1F64F) + _span(0x1F330, 0x1F393) + "❤✅⭐✨⚠™©®→★",
}
ONSETS = (*"bcdfghjklmnprstvwz", "", "ch", "sh", "tr", "st", "pl", "br", "qu", "x", "y", "zh")
VOWELS = (*"aeiouaeio", "ou", "ai", "ee", "ia", "y")
CODAS = (*"nrstlmxkd", "ng", "ck", *[""] * 10)


def made_up_word(rng: Random) -> str:
    """Keeps a model from learning "benign" as this generator's vocabulary."""
    syllables = range(rng.choice((1, 2, 2, 3)))
    return "".join(rng.choice(ONSETS) + rng.choice(VOWELS) + rng.choice(CODAS) for _ in syllables)


def password(rng: Random) -> str:
    symbols = rng.choice((string.punctuation, "!@#$%^&*()", "<>{}[]()'\"`;:/\\=", "-_.!?+=&"))
    alphabet = ALPHABETS["alnum"] + symbols * rng.randint(1, 3)
    return "".join(rng.choices(alphabet, k=rng.choice((8, 10, 12, 14, 16, 20, 24, 32, 48, 64))))


def _some_bytes(rng: Random) -> bytes:
    return rng.randbytes(rng.randint(8, rng.choice((24, 64, 200, 500))))


def binary_as_text(rng: Random) -> str:
    return _some_bytes(rng).decode(rng.choice(("utf-8", "latin-1", "cp1252", "gbk")), "replace")


def protobuf_as_text(rng: Random) -> str:
    fields = []
    for number in range(1, rng.randint(3, 14)):
        text = rng.choice((made_up_word(rng), rng.randbytes(rng.randint(2, 30)).hex()))
        varint = chr(number << 3) + chr(rng.randrange(128))
        fields.append(rng.choice((chr(number << 3 | 2) + chr(len(text)) + text, varint)))
    return "".join(fields)


TERMINALS: dict[str, Callable[[Random], str]] = {
    "made_up": made_up_word,
    "random_password": password,
    "uuid": lambda rng: str(uuid.UUID(bytes=rng.randbytes(16), version=4)),
    "base64": lambda rng: base64.b64encode(_some_bytes(rng)).decode(),
    "base85": lambda rng: base64.a85encode(_some_bytes(rng)).decode(),
    "percent_bytes": lambda rng: "%" + _some_bytes(rng).hex("%").upper(),
    "binary": binary_as_text,
    "protobuf": protobuf_as_text,
}
