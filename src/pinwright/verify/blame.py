"""A fault that the vendor's image already had is a warning; one that our layers brought is an error."""

from pinwright.common.findings import Finding, Severity
from pinwright.common.rules import Rule


def by_blame(rule: Rule, package: str | None, message: str, is_vendors: bool) -> Finding:
    if is_vendors:
        return rule.finding(
            f"{message} The vendor's image already had this.", package, severity=Severity.WARNING
        )
    return rule.finding(message, package)
