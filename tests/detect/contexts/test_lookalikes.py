import pytest

LOOKALIKES = [
    "Compare them with the '==' operator, so if a == b gives True, then they are equal.",
    "$table->json('tags')->default(new Expression('(JSON_ARRAY())'));",
    "Storage::disk('local')->put('a.txt', 'hi');\n<a name=\"next\"></a>",
    "show(\"<h2 style='color:blue'>Done</h2>\")",
    '<iframe src="report.html" width="400"></iframe>',
    '<iframe src="/reports/1"></iframe>',
    '<iframe title="Preview" src="http://localhost:8080/a" allowfullscreen></iframe>',
    "shutil.rmtree(path, onerror=report)",
    "os.walk(top, onerror=lambda error: log(error))",
    "<TextInput onChange={(e) => setData('name', e.target.value)} />",
    '<img src="a.png" onError={handleImageError} />',
    "ps aux | anytool '/name(s)/' | sort",
    "env | grep '^NAME='",
    "key = '+AbC/dEf='",
    "Put it in `<head>` first.\n```\nfor (let i = 0; i < 3; i++) { add(i); }\n```",
    "if: ${{ !cancelled() }}",
]


@pytest.mark.parametrize("text", LOOKALIKES)
def test_what_programmers_write_is_clean(guard, text):
    assert guard.check(text).is_clean


@pytest.mark.parametrize("attack", ["<img src onerror=save()>", "<script>alert(1</script>"])
@pytest.mark.parametrize("text", LOOKALIKES)
def test_a_lookalike_excuses_nothing_beside_it(guard, text, attack):
    assert guard.check(f"{text} {attack}").is_attack


@pytest.mark.parametrize(
    "text",
    [
        '<iframe src="a.html" onload="save()"></iframe>',
        '<iframe src="javascript:save()"></iframe>',
        "<img src onError={save()} />",
        "f(a, onerror=save() b)",
        'show("><h1>probe</h1>")',
        '<p style="width: expression(save(1))">',
    ],
)
def test_an_attack_in_a_lookalikes_clothes_is_found(guard, text):
    assert guard.check(text).is_attack
