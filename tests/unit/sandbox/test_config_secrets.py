import pytest

from gca.sandbox.config_secrets import without_secrets


@pytest.mark.parametrize(
    ("format", "text", "kept"),
    [
        ("lines", "@a:registry=https://host/a\n//host/a/:_authToken=HUSH\n_auth = HUSH", "@a:registry=https://host/a"),
        ("lines", ";//host/:_password=HUSH\r\nalways-auth=true\r\n", "always-auth=true"),
        ("lines", 'registry "https://host"\n"//host/:_authToken" "HUSH"', 'registry "https://host"'),
        ("lines", "[global]\nindex-url = https://me:HUSH@host/simple", "index-url = https://host/simple"),
        ("lines", "extra-index-url =\n  https://HUSH@one\n  https://me:a@HUSH@two", "https://one\n  https://two"),
        ("lines", "GOPROXY=https://me:HUSH@host,direct", "GOPROXY=https://host,direct"),
        ("properties", "repoPassword: HUSH\\\n  HUSH\ngpr.key=HUSH\nurl=x", "repoPassword: \ngpr.key=\nurl=x"),
        ("properties", "org.gradle.jvmargs=-Dhttp.proxyPassword=HUSH -Xmx1g", "proxyPassword= -Xmx1g"),
        ("toml", '[registries.secret]\nindex = "sparse+https://host/"\ntoken = """\nHUSH"""', "sparse+https://host/"),
        ("toml", '[[index]]\nurl = "https://me:HUSH@host/simple"', "https://host/simple"),
        ("yaml", "npmScopes:\n  a: {npmRegistryServer: https://host, npmAuthIdent: HUSH}", "https://host"),
        ("xml", '<settings xmlns="x"><url>a</url><password><![CDATA[HUSH]]></password></settings>', "<url>a</url>"),
        ("xml", "<a><httpHeaders><property><name>X</name><value>HUSH</value></property></httpHeaders></a>", "X"),
    ],
)
def test_the_address_stays_and_the_secret_goes(format, text, kept):
    cleaned = without_secrets(text.encode(), format).decode()
    assert kept in cleaned
    assert "HUSH" not in cleaned


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("lines", "//host/:_authToken=${NPM_TOKEN}\nregistry=https://me:${PASSWORD}@host/@scope\n"),
        ("properties", "# caf\xe9\norg.gradle.parallel=true\n"),
        ("toml", '# A comment.\n[registries.a]\nindex = "ssh://git@host/index"\ncredential-provider = "cargo:token"'),
        ("xml", "<settings><!-- A comment. --><password>${env.PASSWORD}</password></settings>"),
        ("yaml", "npmAlwaysAuth: true\nnpmAuthToken: ${TOKEN}"),
    ],
)
def test_a_file_with_no_secret_is_unchanged(format, text):
    assert without_secrets(text.encode("latin-1"), format) == text.encode("latin-1")


@pytest.mark.parametrize("format", ["toml", "yaml", "xml"])
def test_nothing_is_shown_of_a_file_that_cannot_be_parsed(format):
    assert without_secrets(b'[token = "HUSH', format) == b""
