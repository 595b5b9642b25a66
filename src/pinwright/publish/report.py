"""What `publish` prints."""

from pinwright.publish.run import Publication


def publication_document(publication: Publication) -> dict[str, object]:
    release = publication.release
    return {
        "digest": release.digest,
        "published": publication.written,
        "attached": release.attached_document(),
    }


def publication_text(publication: Publication) -> str:
    release = publication.release
    if not publication.written:
        return "Nothing was published, because a check failed."
    lines = [f"Published {place} as {release.digest}" for place in release.destinations]
    lines += (f"  {each.kind.name:<14} {each.bundle.digest}" for each in release.attached)
    return "\n".join(lines)
