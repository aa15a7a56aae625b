import json
from ipaddress import ip_address

import pytest

from xssguard.detect.operator.intelligence import Intelligence
from xssguard.detect.operator.list_files import read_indicators
from xssguard.errors import ConfigError


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return [
            "".join(entry) if isinstance(entry, tuple) else str(entry)
            for entry, _ in read_indicators(path)
        ]

    return read


def indicator(pattern, number=1, **extra):
    return {
        "type": "indicator",
        "spec_version": "2.1",
        "id": f"indicator--{number}",
        "pattern": pattern,
        "pattern_type": "stix",
        "valid_from": "2020-01-01T00:00:00Z",
        **extra,
    }


def bundle(*objects):
    return json.dumps({"type": "bundle", "id": "bundle--1", "objects": objects})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("192.0.2.7", ["192.0.2.7/32"]),
        ("  192.0.2.7\t12", ["192.0.2.7/32"]),
        ("198.51.100.9/24 ; SBL1", ["198.51.100.0/24"]),
        ("192.0.2.0 - 192.0.2.2", ["192.0.2.0/31", "192.0.2.2/32"]),
        ("2001:DB8::/32 # range", ["2001:db8::/32"]),
        ("::ffff:192.0.2.7", ["192.0.2.7/32"]),
        ("Evil.Example.", ["evil.example"]),
        ("*.evil-one.example", ["evil-one.example"]),
        ("||evil.example^", ["evil.example"]),
        ("evil[.]example", ["evil.example"]),
        ("bücher.example", ["xn--bcher-kva.example"]),
        ("hxxps://evil[.]example/", ["evil.example"]),
        ("https://shared.example/a/x.js?v=1", ["shared.example/a/x.js?v=1"]),
        ("0.0.0.0 a.example b.example # hosts", ["a.example", "b.example"]),
        ("127.0.0.1\tlocalhost localhost.localdomain", []),
        ("255.255.255.255 broadcasthost\nfe80::1%lo0 localhost\nff02::1 ip6-allnodes", []),
        ("::1 ip6-localhost\n0.0.0.0 0.0.0.0", []),
        ("# comment\n; comment\n! comment\n", []),
    ],
)
def test_plain_and_hosts_lines(read, line, expected):
    assert read("list.txt", line) == expected
    assert read("list.txt", "\ufeff" + line.replace("\n", "\r\n") + "\r\n") == expected


@pytest.mark.parametrize(
    "line", ["192.0.2", "192.0.2.300", "010.0.0.1", "192.0.2.0/33", "com", "<html>", "a@b.example"]
)
def test_a_mistake_names_its_line(read, line):
    with pytest.raises(ConfigError, match=r"list\.txt, line 2: .* is not an address"):
        read("list.txt", f"evil.example\n{line}\n")


@pytest.mark.parametrize(
    "text",
    [
        "first seen,Indicator,notes\n2024-01-01,192.0.2.7,see a.example\n,evil.example,\n",
        "Our list\n\nIP Address;Domain\n192.0.2.7;\n;evil.example\n",
        '# feed\n# "id","ioc","link"\n"1","192.0.2.7","https://x.example/1"\n2,evil.example,\n',
        "type,value\nip-dst,192.0.2.7\nfilename,run.exe\nmd5,00ff\ndomain,evil.example\n",
        "192.0.2.7,scanner\nevil.example,phishing\n",
        "entry\n192.0.2.7\nevil.example\n",
    ],
)
def test_tables(read, text):
    assert read("list.csv", text) == ["192.0.2.7/32", "evil.example"]


def test_a_first_row_of_domains_is_not_a_header(read):
    assert read("list.csv", "a.example,spam\nb.example,spam\n") == ["a.example", "b.example"]


def test_an_ambiguous_table_asks_for_a_header(read):
    with pytest.raises(ConfigError, match="which column"):
        read("list.csv", "192.0.2.7,reporter.example\n192.0.2.8,reporter.example\n")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("[ipv4-addr:value = '192.0.2.7']", ["192.0.2.7/32"]),
        ("[ipv6-addr:value ISSUBSET '2001:db8::/32']", ["2001:db8::/32"]),
        ("[domain-name:value IN ('a.example', 'b.example')]", ["a.example", "b.example"]),
        ("[url:value='http://a.example/it\\'s AND']", ["a.example/it's%20AND"]),
        ("[file:hashes.'SHA-256' = 'ff'] OR [domain-name:value = 'a.example']", ["a.example"]),
        (
            "[network-traffic:dst_ref.type = 'ipv4-addr' AND "
            "network-traffic:dst_ref.value = '192.0.2.7']",
            ["192.0.2.7/32"],
        ),
        ("[domain-name:value != 'a.example']", []),
        ("[domain-name:value NOT = 'a.example']", []),
        ("[domain-name:value = 'a.example'] AND [file:name = 'x']", []),
    ],
)
def test_stix_patterns(read, caplog, pattern, expected):
    assert read("feed.json", bundle(indicator(pattern))) == expected
    assert ("1 of 1 indicators are not used" in caplog.text) == (not expected)


def test_stix_revocation_and_validity(tmp_path):
    def address(number, **extra):
        return indicator(f"[ipv4-addr:value = '192.0.2.{number}']", number, **extra)

    path = tmp_path / "feed.json"
    path.write_text(
        bundle(
            address(1),
            address(2, revoked=True, modified="2021-01-01T00:00:00.5Z"),
            address(2, modified="2021-01-01T00:00:00Z"),
            address(3, valid_until="2021-01-01T00:00:00Z"),
            address(4, valid_from="2999-01-01T00:00:00Z"),
            address(5, indicator_types=["benign"]),
            {"type": "ipv4-addr", "id": "ipv4-addr--1", "value": "192.0.2.6"},
        )
    )
    lists = Intelligence([path])
    assert [n for n in range(1, 7) if lists.find_sender(ip_address(f"192.0.2.{n}"))] == [1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty, as a failed download"),
        ('{"objects": [', "not valid STIX"),
        ('{"hosts": []}', "not a STIX 2.1 bundle"),
        ('["a.example"]', "not a STIX 2.1 bundle"),
        (bundle(indicator("", spec_version="3.0")), "is STIX 3.0"),
    ],
)
def test_bad_stix(read, text, message):
    with pytest.raises(ConfigError, match=message):
        read("feed.json", text)


def listing(name, number=1, **extra):
    return indicator(f"[domain-name:value = '{name}']", number, **extra)


def page(*objects, more=False):
    return {"more": more, **({"next": "2"} if more else {}), "objects": objects}


@pytest.mark.parametrize("text", ["{}", '{"more": false}', '{"objects": []}', '{"objects": null}'])
def test_an_empty_envelope_is_an_empty_page(read, text):
    assert read("feed.json", text) == []


@pytest.mark.parametrize(
    "join",
    [
        json.dumps,
        lambda pages: "".join(map(json.dumps, pages)),
        lambda pages: "\r\n".join(map(json.dumps, pages)),
    ],
    ids=["array", "appended", "lines"],
)
def test_pages_make_one_feed_only_if_the_last_is_there(read, join):
    revoked = listing("a.example", revoked=True, modified="2021-01-01T00:00:00Z")
    pages = [
        page(listing("a.example"), listing("b.example", 2), more=True),
        page(revoked, listing("c.example", 3), more=True),
    ]
    assert sorted(read("feed.json", join([*pages, {}]))) == ["b.example", "c.example"]
    for part in (pages[:1], pages):
        with pytest.raises(ConfigError, match="only part of a TAXII feed"):
            read("feed.json", join(part))
    with pytest.raises(ConfigError, match="bundle or a TAXII envelope"):
        read("feed.json", join([*pages, {"title": "Too many requests", "http_status": "429"}]))


@pytest.mark.parametrize(
    "unusable",
    [
        indicator("[url:value = 'mailto:a@b.example']"),
        indicator("[url:value = 'data:text/html,a']"),
        indicator("[ipv4-addr:value = '192.0.2.300']"),
        indicator(None),
        {"type": "indicator", "id": ["a"], "indicator_types": 1},
        listing("b.example", valid_until="soon"),
        listing("b.example", valid_from=1),
        listing("b.example", spec_version="3.0"),
        "b.example",
        None,
    ],
)
def test_one_unusable_indicator_is_skipped_and_counted(read, caplog, unusable):
    assert read("feed.json", bundle(unusable, listing("a.example", 2))) == ["a.example"]
    assert "1 of 2 indicators are not used" in caplog.text


def test_an_unusable_value_leaves_the_indicators_others(read):
    both = indicator("[url:value IN ('mailto:a@b.example', 'http://a.example/')]")
    assert read("feed.json", bundle(both)) == ["a.example"]


@pytest.mark.parametrize("name", ["list.txt", "list.csv"])
def test_a_url_with_no_host_is_skipped_in_any_list(read, caplog, name):
    assert read(name, "a.example\nmailto:a@b.example\n") == ["a.example"]
    assert "1 entries are not used" in caplog.text
