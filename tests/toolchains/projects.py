"""A project with one dependency for each toolchain. Each build prints `answer 42`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.toolchains import registry

PASSWORD = "made-up-password"


@dataclass
class Project:
    needs: tuple[str, ...]
    """These are keys of `install.PACKAGES`."""
    files: dict[str, str]
    home: dict[str, str]
    """The user's configuration. Here and in `files`, `@URL@` stands for the address of the registry on loopback."""
    build: str
    """`$OFFLINE` holds `offline_option` when there is no network."""
    outputs: str
    """These are removed after the user's own build, so that the agent's build needs the dependency again."""
    offline_option: str = "--offline"
    publish: Callable | None = None
    """If there is none, the dependency comes from the toolchain's usual registry."""
    variables: dict[str, str] = field(default_factory=dict)


_JAVA = """public class App {
    public static void main(String[] arguments) { System.out.println("answer " + answer.Answer.get()); }
}"""
_NODE = {
    "package.json": '{"name": "app", "version": "1.0.0", "dependencies": {"is-number": "7.0.0"}}',
    "app.js": 'console.log("answer", require("is-number")(1) ? "42" : "wrong")',
}
_NPMRC = {".npmrc": f"update-notifier=false\naudit=false\n//127.0.0.1/:_authToken={PASSWORD}\n"}
_COMPILER = registry.DEBIAN_MAVEN_REPOSITORY / "org/apache/maven/plugins/maven-compiler-plugin"

PROJECTS = {
    "cargo": Project(
        ("cargo",),
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\nanswer = "1"\n',
            "src/main.rs": 'fn main() { println!("answer {}", answer::get()); }',
        },
        {
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "company"\n'
            f'[registries.company]\nindex = "sparse+@URL@/cargo/"\ntoken = "{PASSWORD}"\n'
        },
        "cargo run",
        "target",
        publish=registry.publish_crate,
    ),
    "go": Project(
        ("go",),
        {
            "go.mod": "module app\n\ngo 1.18\n\nrequire example.test/answer v1.0.0\n",
            "main.go": 'package main\nimport "example.test/answer"\nfunc main() { println("answer", answer.Get()) }\n',
        },
        {".config/go/env": "GOPROXY=@URL@/go\nGONOSUMDB=example.test\nGOFLAGS=-mod=mod -modcacherw\n"},
        "go install . && $(go env GOPATH)/bin/app",
        "~/go/bin",
        publish=registry.publish_go_module,
    ),
    "uv": Project(
        ("uv",),
        {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\ndependencies = ["six==1.16.0"]\n'},
        {},
        'uv run $OFFLINE python -c \'import six; print("answer", six.byte2int(b"*"))\''
        " && uvx $OFFLINE pyflakes@3.2.0 --version",
        ".venv",
    ),
    "maven": Project(
        ("javac", "mvn", "maven-compiler-plugin"),
        {
            "pom.xml": """<project><modelVersion>4.0.0</modelVersion>
                <groupId>example</groupId><artifactId>app</artifactId><version>1</version>
                <properties><maven.compiler.release>8</maven.compiler.release></properties>
                <dependencies><dependency>
                  <groupId>example</groupId><artifactId>answer</artifactId><version>1.0</version>
                </dependency></dependencies></project>""",
            "src/main/java/App.java": _JAVA,
        },
        {
            ".m2/settings.xml": f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
                <mirrors><mirror><id>company</id><mirrorOf>*</mirrorOf><url>@URL@/maven</url></mirror></mirrors>
                <servers><server><id>company</id><username>me</username><password>{PASSWORD}</password></server></servers>
                </settings>"""
        },
        f"mvn -B -q org.apache.maven.plugins:maven-compiler-plugin:$(ls {_COMPILER} | grep -m1 '^[0-9]'):compile"
        " && java -cp target/classes:$(find ~ -name answer-1.0.jar | head -1) App",
        "target",
        publish=registry.publish_jar,
        variables={"MAVEN_OPTS": "-Duser.home=@HOME@"},  # Java does not read HOME.
    ),
    "gradle": Project(
        ("javac", "gradle"),
        {
            "settings.gradle": "rootProject.name = 'app'",
            "build.gradle": "plugins { id 'application' }\napplication { mainClass = 'App' }\n"
            "dependencies { implementation 'example:answer:1.0' }\nassert companyPassword != null",
            "src/main/java/App.java": _JAVA,
        },
        {
            ".gradle/gradle.properties": f"companyUrl=@URL@/maven\ncompanyPassword={PASSWORD}\n",
            ".gradle/init.d/company.gradle": "allprojects { repositories { maven {"
            " url = companyUrl; allowInsecureProtocol = true } } }",
        },
        "gradle -q --no-daemon $OFFLINE run",
        "build .gradle",
        publish=registry.publish_jar,
        variables={"GRADLE_OPTS": "-Duser.home=@HOME@"},
    ),
    "npm": Project(("npm",), _NODE, _NPMRC, "npm install $OFFLINE && node app.js", "node_modules"),
    "pnpm": Project(("npm", "pnpm"), _NODE, _NPMRC, "pnpm install $OFFLINE && node app.js", "node_modules"),
    # The user's node_modules stays, and the agent adds to it.
    "pnpm-add": Project(
        ("npm", "pnpm"), _NODE, _NPMRC, "pnpm add $OFFLINE is-odd@3.0.1 && node app.js && touch built", "built"
    ),
}
