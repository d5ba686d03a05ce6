import base64
import threading

import pytest
from mcp_types import CallToolResult

from gca.commands.preflight.prompts import load_templates
from gca.core.templates import result_renderer
from gca.shell.runner import Shell
from gca.tools.mcp_results import as_output

GIF = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"  # It has one pixel.


@pytest.fixture
def output(tmp_path):
    shell = Shell(tmp_path, {}, result_renderer(load_templates(None)), str, threading.Event())

    def output(*parts, **more):
        content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
        return as_output(CallToolResult.model_validate({"content": content, **more}), "s__tool", shell, tmp_path, 4000)

    return output


@pytest.mark.parametrize(
    ("parts", "structured", "text"),
    [
        ([], None, "[The result is empty.]"),
        ([""], None, "[The result is empty.]"),
        ([], {"é": 1}, '{"é": 1}'),
        (['{\n "a": 1}'], {"a": 1}, '{\n "a": 1}'),
        (["7"], {"result": "7"}, "7"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        (["Found one."], {"result": [1]}, 'Found one.\n{"result": [1]}'),
        ([{"type": "resource", "resource": {"uri": "a://b", "text": "Hi."}}], None, "[Resource a://b]\nHi."),
        ([{"type": "audio", "data": "A", "mimeType": "a/b"}], None, "[A part of type a/b is not valid base64.]"),
    ],
)
def test_each_part_is_given_once(output, parts, structured, text):
    assert output(*parts, structuredContent=structured).text == text


def test_an_image_is_shown_and_saved(output, tmp_path):
    result = output("Taken.", {"type": "image", "data": GIF, "mimeType": "image/gif"}, isError=True)
    (file,) = tmp_path.glob("mcp-*.gif")
    assert file.read_bytes() == base64.b64decode(GIF)
    assert f"$TMPDIR/{file.name}" in result.text
    assert ([(image.width, image.height) for image in result.images], result.failed) == ([(1, 1)], True)
