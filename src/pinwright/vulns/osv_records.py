"""Reads OSV records: which versions they affect, and how severe they are."""

from collections.abc import Iterator, Sequence
from functools import cmp_to_key
from textwrap import shorten
from typing import Any

from pinwright.common.ecosystems import ecosystem_named, package_key
from pinwright.inventory.model import Package
from pinwright.vulns.model import Match, Rating, Span, lowest_fix
from pinwright.vulns.osv_queries import Query, matched_version

Json = dict[str, Any]
_SUMMARY = 200


def match_of(group: Json, records: Sequence[Json], query: Query, copies: Sequence[Package]) -> Match | None:
    """`group` is osv-scanner's set of records that are aliases of each other.

    None where the query asked for a neighbouring release, and the installed one is not affected.
    """
    ecosystem, installed = copies[0].ecosystem, matched_version(copies[0])
    records = [record for record in records if record["id"] in group["ids"]]
    entries = [
        entry for record in records for entry in record["affected"] if _concerns(entry, query, ecosystem)
    ]
    spans = tuple(dict.fromkeys(span for entry in entries for span in _spans(entry, ecosystem)))
    if query.version != installed and spans and not any(s.contains(installed, ecosystem) for s in spans):
        return None
    name = min(group["ids"])
    # A distribution's record names the CVE as `upstream`, and not as an alias.
    others = {other for record in records for other in record.get("upstream") or ()}
    aliases = sorted({*group["ids"], *(group.get("aliases") or ()), *others} - {name})
    score = float(group["max_severity"]) if group.get("max_severity") else None
    texts = (record.get(key) for key in ("summary", "details") for record in records)
    return Match(
        name,
        tuple(aliases),
        tuple(copies),
        _rating(records, entries, score),
        score if score is None or score >= 0 else None,
        short_summary(next(filter(None, texts), "")),
        lowest_fix(spans, installed, ecosystem),
        spans,
    )


def short_summary(text: str) -> str:
    return shorten(text[: 10 * _SUMMARY], _SUMMARY, placeholder="…")


def _concerns(entry: Json, query: Query, ecosystem: str) -> bool:
    package = entry.get("package") or {}
    same_name = package_key(ecosystem, package.get("name", "")) == package_key(ecosystem, query.name)
    return same_name and package.get("ecosystem") in (query.ecosystem, query.database)


def _spans(entry: Json, ecosystem: str) -> Iterator[Span]:
    order = ecosystem_named(ecosystem).order

    def earlier_first(one: tuple[str, str], other: tuple[str, str]) -> int:
        if "0" in (one[1], other[1]):  # before every version
            return (other[1] == "0") - (one[1] == "0")
        return order(one[1], other[1]) or 0

    for versions in entry.get("ranges") or ():
        if versions["type"] == "GIT":
            continue
        events = [pair for event in versions["events"] for pair in event.items() if pair[0] != "limit"]
        start: str | None = None
        for kind, version in sorted(events, key=cmp_to_key(earlier_first)):
            if kind == "introduced":
                start = start or version
            elif start:
                yield Span(None if start == "0" else start, **{kind: version})
                start = None
        if start:
            yield Span(None if start == "0" else start)


def _rating(records: Sequence[Json], entries: Sequence[Json], score: float | None) -> Rating:
    """A distribution's own word counts first, since it knows how it builds the package."""
    rated = (severity for holder in (*records, *entries) for severity in holder.get("severity") or ())
    words = [severity["score"] for severity in rated if severity["type"] == "Ubuntu"]
    words += [(entry.get("ecosystem_specific") or {}).get("urgency") for entry in entries]
    if (own := _worst_of(words)) is not Rating.UNKNOWN:
        return own
    if score is not None and score >= 0:
        return Rating.of_score(score)
    return _worst_of([(record.get("database_specific") or {}).get("severity") for record in records])


def _worst_of(words: Sequence[object]) -> Rating:
    return Rating.worst_known(Rating.named(word) for word in words if isinstance(word, str))
