"""Reads the images and PDFs that the objective embeds, for a birth."""

from contextlib import suppress

from msgspec.structs import replace

from gca.core.schema.results import Embed
from gca.core.text import clean, clip
from gca.errors import BadInput, ToolError
from gca.runtime.stored_images import store_images
from gca.store.blobs import Blobs
from gca.tools.media import MIN_IMAGE_TOKENS, NOTICE_TOKENS, read_media
from gca.vault.link_resolver import LinkResolver
from gca.vault.wikilinks import Link
from gca.workspace.named_files import locate
from gca.workspace.workspace import Workspace

EMBEDS_SHARE = 0.12  # The embeds may take this share of the lifespan together,
MAX_EMBEDS_TOKENS = 16_000  # and never more than this.
MAX_EMBEDS_SHOWN = 20


def load_embeds(links: list[Link], resolver: LinkResolver, workspace: Workspace, lifespan: int) -> tuple[Embed, ...]:
    """The sizes depend only on the lifespan, so each generation gets the same bytes and finds them in the cache."""
    media = {(link.name, link.page): link for link in links if link.shows_media}.values()
    tokens = min(int(EMBEDS_SHARE * lifespan), MAX_EMBEDS_TOKENS)
    shown = min(len(media), MAX_EMBEDS_SHOWN, tokens // (MIN_IMAGE_TOKENS + NOTICE_TOKENS))
    return tuple(_load(link, resolver, workspace, tokens // shown if n < shown else 0) for n, link in enumerate(media))


def _load(link: Link, resolver: LinkResolver, workspace: Workspace, tokens: int) -> Embed:
    """With no `tokens`, the file is only found."""
    vault, target = resolver.vault, f"{link.name}#page={link.page}" if link.page else link.name
    if found := resolver.resolve(link.name, vault.objective):
        with suppress(BadInput, ToolError, OSError):
            path = locate(workspace, found, resolver.root)
            embed = Embed(target, clean(str(path)))
            if not tokens:
                return embed
            if raw := read_media(workspace.shell, path, link.name, tokens, link.page or 1, link.page):
                if raw.failed:
                    workspace.warn_once(f"The objective's embed {raw.text}")
                text = clip(workspace.secrets.mask(clean(raw.text)), tokens)
                return replace(embed, text=text, images=store_images(Blobs(vault.store), raw.images))
    workspace.warn_once(
        f"The objective embeds {link.name}, but agents can read no image or PDF of that name. "
        f"Put it in {vault.root}, or give its exact path from the workspace. It must not be in a hidden path."
    )
    return Embed(target)
