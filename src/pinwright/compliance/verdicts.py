"""Judges packages by the licence policy."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from license_expression import AND, OR, Licensing  # type: ignore[import-untyped]

from pinwright.common.ecosystems import ecosystem_named
from pinwright.common.findings import Finding, Severity, some_of
from pinwright.compliance import rules
from pinwright.compliance.policy import Action, LicenseWaiver, Policy
from pinwright.compliance.policy.model import UNKNOWN
from pinwright.inventory.model import Inventory, Package, Presence

_NAMED = 5  # packages or exceptions that one finding lists
_QUOTED = 100  # characters of an expression; a Debian package's can run to a thousand
_SEVERITIES = {Action.DENY: Severity.ERROR, Action.WARN: Severity.WARNING, Action.ALLOW: Severity.NOTE}


class LicenseOutcome(StrEnum):
    """From best to worst."""

    ALLOWED = "allowed"
    EXCEPTED = "excepted"
    UNKNOWN = "unknown"
    UNLISTED = "unlisted"
    DENIED = "denied"

    @property
    def rank(self) -> int:
        return list(LicenseOutcome).index(self)


@dataclass(frozen=True)
class LicenseVerdict:
    package: Package
    outcome: LicenseOutcome
    refused: tuple[str, ...] = ()  # the licences in its expression that stand in the way
    waivers: tuple[LicenseWaiver, ...] = ()  # those that it needed

    @property
    def reason(self) -> str:
        """Empty where the outcome says it all."""
        if self.refused:
            return f"Not permitted: {', '.join(self.refused)}"
        return " ".join(dict.fromkeys(waiver.reason for waiver in self.waivers))


def added_packages(inventory: Inventory, baseline: Inventory) -> list[Package]:
    """Subtracts by ecosystem, name and version. Without a version, only the same path is the same package."""
    theirs = {_identity(package) for package in baseline.packages}
    return [package for package in inventory.packages if _identity(package) not in theirs]


def _identity(package: Package) -> tuple[str, str | None]:
    return package.key, package.version or package.path


def above_base_layers(inventory: Inventory) -> list[Package]:
    digests = [layer.digest for layer in inventory.image.layers]
    count = inventory.image.base_layers or 0
    base = set(digests[:count]) - set(digests[count:])
    return [package for package in inventory.packages if package.layer not in base]


def judge(package: Package, policy: Policy) -> LicenseVerdict:
    waivers = list(policy.waivers_for(package))

    def of_license(name: str) -> LicenseVerdict:
        denied = name != UNKNOWN and policy.deny.matches(name)
        if not denied and policy.allow.matches(name):
            return LicenseVerdict(package, LicenseOutcome.ALLOWED)
        if waiver := next((waiver for waiver in waivers if waiver.allow.matches(name)), None):
            return LicenseVerdict(package, LicenseOutcome.EXCEPTED, waivers=(waiver,))
        if name == UNKNOWN:
            return LicenseVerdict(package, LicenseOutcome.UNKNOWN)
        return LicenseVerdict(package, LicenseOutcome.DENIED if denied else LicenseOutcome.UNLISTED, (name,))

    def of_expression(node: Any) -> LicenseVerdict:
        if not isinstance(node, AND | OR):
            return of_license(str(node))
        parts = sorted(map(of_expression, node.args), key=lambda part: part.outcome.rank)
        if isinstance(node, OR):
            return parts[0]
        refused = dict.fromkeys(name for part in reversed(parts) for name in part.refused)
        needed = dict.fromkeys(waiver for part in parts for waiver in part.waivers)
        return LicenseVerdict(package, parts[-1].outcome, tuple(refused), tuple(needed))

    return of_expression(_parsed(package.license)) if package.license else of_license(UNKNOWN)


@lru_cache(maxsize=4096)
def _parsed(expression: str) -> Any:
    return Licensing().parse(expression, simple=True)


def license_findings(verdicts: Sequence[LicenseVerdict], policy: Policy) -> list[Finding]:
    """One for each package that fails, whatever its number of copies, and one for each reason to waive."""
    distinct = {(each.package.key, each.package.version, each.package.license): each for each in verdicts}
    findings = [_refusal(verdict, policy) for verdict in distinct.values() if verdict.refused]
    unknown = [verdict.package for verdict in distinct.values() if verdict.outcome is LicenseOutcome.UNKNOWN]
    return findings + _unknown(unknown, policy.unknown) + _waived(distinct.values(), policy)


def unused_waivers(verdicts: Iterable[LicenseVerdict], policy: Policy) -> list[LicenseWaiver]:
    used = {waiver for verdict in verdicts for waiver in verdict.waivers}
    return [waiver for waiver in policy.waivers if waiver not in used]


def unused_findings(unused: Sequence[LicenseWaiver], policy: Policy) -> list[Finding]:
    """Notes, since one policy serves many images."""
    if len(unused) > _NAMED:
        message = (
            f"No added package needs {len(unused)} of the exceptions: {_some(map(str, unused))}. "
            "--format json lists them. Remove those that no other image needs."
        )
        return [rules.EXCEPTION_UNUSED.finding(message, file=policy.file)]
    return [
        rules.EXCEPTION_UNUSED.finding(
            f"No added package needs the exception for {waiver}. Remove it unless another image does.",
            waiver.name,
            policy.file,
            waiver.line,
        )
        for waiver in unused
    ]


def _refusal(verdict: LicenseVerdict, policy: Policy) -> Finding:
    package = verdict.package
    denied = [name for name in verdict.refused if policy.deny.matches(name)]
    unlisted = [name for name in verdict.refused if name not in denied]
    causes = [
        f"{verb} {', '.join(names)}"
        for verb, names in (("denies", denied), ("does not list", unlisted))
        if names
    ]
    remedy = "Remove the package" if denied else "Add the licence to `allow`"
    stated = package.license if len(package.license or "") <= _QUOTED else "many licences"
    message = (
        f"{_described(package)} is under {stated}. The policy {' and '.join(causes)}. "
        f"{remedy}, or add an exception with a reason."
    )
    return (rules.LICENSE_DENIED if denied else rules.LICENSE_UNLISTED).finding(message, package.name)


def _unknown(packages: Sequence[Package], action: Action) -> list[Finding]:
    """Each error names its package. Where the policy tolerates them, many of one kind share a finding."""
    by_ecosystem: dict[str, list[Package]] = defaultdict(list)
    for package in packages:
        by_ecosystem[package.ecosystem].append(package)
    remedy = f'Read the terms, then add an exception with allow = ["{UNKNOWN}"].'
    ending = "The policy allows that." if action is Action.ALLOW else remedy
    findings: list[Finding] = []
    for ecosystem, members in by_ecosystem.items():
        subjects: list[tuple[str | None, str]] = [(each.name, _described(each)) for each in members]
        if action is not Action.DENY and len(members) > _NAMED:
            subjects = [
                (None, f"{len(members)} {ecosystem} packages: {_some(each.name for each in members)}")
            ]
        findings += (
            rules.LICENSE_UNKNOWN.finding(
                f"No licence was identified for {subject}. {ending}", name, severity=_SEVERITIES[action]
            )
            for name, subject in subjects
        )
    return findings


def _waived(verdicts: Iterable[LicenseVerdict], policy: Policy) -> list[Finding]:
    by_reason: dict[str, list[tuple[LicenseWaiver, str]]] = defaultdict(list)
    for verdict in verdicts:
        for waiver in verdict.waivers if verdict.outcome is LicenseOutcome.EXCEPTED else ():
            by_reason[waiver.reason].append((waiver, verdict.package.name))
    findings = []
    for reason, uses in by_reason.items():
        names = {name for _, name in uses}
        message = f"An exception permits {_some(names)}: {reason}"
        only = min(names) if len(names) == 1 else None
        line = uses[0][0].line if policy.file else None
        findings.append(rules.LICENSE_EXCEPTED.finding(message, only, policy.file, line))
    return findings


def _described(package: Package) -> str:
    carried = package.owner and package.presence is not Presence.INSTALLED
    has_folder = package.path and not ecosystem_named(package.ecosystem).is_system
    place = f" in {package.owner}" if carried else f" at {package.path}" if has_folder else ""
    return f"{package.key} {package.version or '(no version)'}{place}"


def _some(names: Iterable[str]) -> str:
    return some_of(sorted(set(names)), _NAMED)
