from gca.vault.frontmatter_handler import write_frontmatter


def test_each_type_of_value_is_written_in_its_own_form():
    properties = {
        "text": "no",
        "template": "<% é %>",
        "time": "2031-01-02T03:04:05",
        "cost": 0.00001,
        "count": 0,
        "flag": True,
        "absent": None,
        "empty": [],
        "content": ["a: b"],
    }
    assert write_frontmatter(properties).split("\n") == [
        "---",
        'text: "no"',
        'template: "<\\u0025 é %>"',
        "time: 2031-01-02T03:04:05",
        "cost: 0.00001",
        "count: 0",
        "flag: true",
        "empty: []",
        "content:",
        '  - "a: b"',
        "---",
        "",
    ]
