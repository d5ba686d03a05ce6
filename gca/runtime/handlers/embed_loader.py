"""Reads the images and PDFs that the objective embeds, for a birth."""

from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from gca.core.schema import records as r
from gca.core.schema.results import Embed
from gca.core.state.generation import State
from gca.core.text import clean, clip
from gca.errors import ToolError
from gca.runtime.stored_images import store_images
from gca.store.blobs import Blobs
from gca.tools.media import MIN_IMAGE_TOKENS, NOTICE_TOKENS, read_media
from gca.vault.embeds import Link, embedded_links, files_named
from gca.vault.layout import Vault
from gca.workspace.workspace import Workspace

EMBEDS_SHARE = 0.12  # The embeds may take this share of the lifespan together,
MAX_EMBEDS_TOKENS = 16_000  # and never more than this.
MAX_EMBEDS_SHOWN = 20


@dataclass(frozen=True)
class EmbedLoader:
    vault: Vault
    workspace: Workspace

    def add_to(self, loaded: r.VaultLoaded, state: State) -> r.VaultLoaded:
        """The sizes depend only on the lifespan, so each generation gets the same bytes and finds them in the cache."""
        links = embedded_links(state.mission.objective.text)
        tokens = min(int(EMBEDS_SHARE * state.lifespan), MAX_EMBEDS_TOKENS)
        shown = min(len(links), MAX_EMBEDS_SHOWN, tokens // (MIN_IMAGE_TOKENS + NOTICE_TOKENS))
        embeds = (self._load(link, tokens // shown if index < shown else 0) for index, link in enumerate(links))
        return replace(loaded, embeds=tuple(embeds))

    def _load(self, link: Link, tokens: int) -> Embed:
        """With no `tokens`, the file is only found."""
        workspace = self.workspace
        for found in files_named(link.file, self.vault.objective, (self.vault.root, workspace.root)):
            with suppress(ToolError, OSError):
                path = workspace.access.for_reading(str(found))
                embed = Embed(str(link), clean(str(path)))
                if not tokens:
                    return embed
                if not (raw := read_media(workspace.shell, path, link.file, tokens, link.page or 1, link.page)):
                    continue
                if raw.failed:
                    workspace.warn_once(f"The objective's embed {raw.text}")
                text = clip(workspace.secrets.mask(clean(raw.text)), tokens)
                return replace(embed, text=text, images=store_images(Blobs(self.vault.store), raw.images))
        workspace.warn_once(
            f"The objective embeds {link.file}, but agents can read no image or PDF of that name. "
            f"Put it in {self.vault.root} or in the workspace, outside any hidden path."
        )
        return Embed(str(link))
